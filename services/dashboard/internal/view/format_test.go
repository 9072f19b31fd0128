package view

import "testing"

func TestSentence(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "nothing ran": "Nothing ran", "cancelled: by you": "Cancelled: by you",
		"über.md is empty": "über.md is empty", "accounts.get timed out": "accounts.get timed out",
		"v3 is live": "v3 is live",
	} {
		if got := sentence(text); got != want {
			t.Errorf("sentence(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestOneFailureInAThousandShows(t *testing.T) {
	if none, one, half := percent(visibleShare(0, 1000)), percent(visibleShare(1, 1000)),
		percent(visibleShare(500, 1000)); none != "0.00%" || one != "3.00%" || half != "50.00%" {
		t.Errorf("the widths are %s, %s and %s", none, one, half)
	}
}

func TestAnApproverSeesInvisibleCharacters(t *testing.T) {
	if got, want := spellInvisible("{\"to\": \"A\u200b1 é\U000E0041\"}"), `{"to": "A\u200b1 é\udb40\udc41"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
