package disguise

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func disguised(document string) map[string]any {
	d := New()
	d.Learn("", exact.Object(document))
	return d.Apply()(exact.Object(document)).(map[string]any)
}

func TestWhatIsReplacedAndWhatStays(t *testing.T) {
	const kept = `"address_id":"0b0e8f6c-aaaa-4bbb-8ccc-5d5d5d5d5d5d","amount":12,"capacity":"large","phone_type":"cell"`
	got := exact.String(
		disguised(
			`{` + kept + `,"customerName":"Ines Okafor","username":"ines99","ssn":123456789,"home":{"address":{"line1":"9 Elm Row"},"name":{"first":"Bo"},"street_no":12},
		"said":"send it to 9 ELM ROW, card 4111-1111-1111-1111"}`,
		),
	)
	for _, personal := range []string{"ines", "okafor", "123456789", "elm", `"bo"`, "1111"} {
		if strings.Contains(strings.ToLower(got), personal) {
			t.Errorf("%s remains in %s", personal, got)
		}
	}
	for field := range strings.SplitSeq(kept, ",") {
		if !strings.Contains(got, field) {
			t.Errorf("%s is not in %s", field, got)
		}
	}
}

func TestOneValueHasOneDisguiseHoweverItIsSpelt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		phones := rapid.SliceOfNDistinct(rapid.StringMatching(`[2-9]\d{9}`), 1, 120, rapid.ID).Draw(t, "phones")
		var rows []string
		for i, p := range phones {
			rows = append(
				rows,
				fmt.Sprintf(
					`{"phone":%s,"said":"%s-%s-%s","email":"u%d@mail.test","typed":"U%[5]d@Mail.Test"}`,
					p,
					p[:3],
					p[3:6],
					p[6:],
					i,
				),
			)
		}
		seen := map[string]bool{}
		for i, item := range disguised(`{"rows":[` + strings.Join(rows, ",") + `]}`)["rows"].([]any) {
			row := item.(map[string]any)
			phone, email := exact.Text(row["phone"]), exact.Text(row["email"])
			if phone == phones[i] || seen[phone] || seen[email] ||
				strings.ReplaceAll(exact.Text(row["said"]), "-", "") != phone || row["typed"] != email ||
				strings.Contains(email, "mail.test") {
				t.Fatalf("%s became %v", rows[i], row)
			}
			seen[phone], seen[email] = true, true
		}
	})
}
