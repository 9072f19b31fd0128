package apps

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const openAPI = `
-- api.yaml --
openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://sandbox.shop.example"}]
security: [{token: []}]
paths:
  /do:
    post:
      operationId: credit
      parameters: [{name: how, in: query, required: true, schema: {type: string}}]
  /orders/{order-id}:
    parameters: [{name: order-id, in: path, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}]
    get: {operationId: get order, summary: Reads an order.}
    patch:
      operationId: change_order
      parameters: [{name: Idempotency-Key, in: header, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
    put:
      operationId: upload
      requestBody: {content: {image/png: {}}}
components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  schemas:
    Order:
      required: [id]
      properties:
        id: {type: integer, readOnly: true}
        state: {type: string, enum: ["on", "1.0"], default: "on"}
        note: {type: string, nullable: true, pattern: "^(?!x)"}
        parent: {$ref: "#/components/schemas/Order"}
`

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestImportedOperationsRunInTheApp(t *testing.T) {
	dir := project{tool: "credit"}.write(t, scenario("right", "credit", oneCredit))
	harness.Write(t, dir, openAPI)
	harness.Run(t, dir, "tools", "import", "api.yaml", "credt").Want(t, 2, `did you mean "credit"`)
	harness.Run(t, dir, "tools", "import", "api.yaml", "--app", "shoq").Want(t, 2, `did you mean "shop"`)
	harness.Run(t, dir, "tools", "import", "api.yaml", "--app", "shop").Want(t, 0, "skipped   upload: its body")
	harness.Run(t, dir, "validate").Want(t, 0)
	gate(t, dir).Want(t, 0, "1 passed")

	change := read(t, dir, "tools/change_order.yaml")
	for _, want := range []string{
		"destructive: true", "${SHOP_URL}/orders/{{args.order_id}}", "Bearer ${SHOP_TOKEN}", "{{call.id}}",
		"exclusiveMinimum: 0", `"1.0"`, "#/$defs/", `"null"`,
	} {
		if !strings.Contains(strings.ReplaceAll(change, "'", `"`), want) {
			t.Errorf("%s is not in\n%s", want, change)
		}
	}
	if strings.Contains(change, "default") || strings.Contains(change, "args.id") ||
		!strings.Contains(read(t, dir, "tools/get_order.yaml"), "read_only: true") {
		t.Errorf("got\n%s", change)
	}
}

func TestAnImportReplacesNothingUnlessItIsTold(t *testing.T) {
	dir := project{}.write(t, scenario("right", "credit", oneCredit))
	harness.Write(t, dir, openAPI)
	harness.Run(t, dir, "tools", "import", "api.yaml", "*order").Want(t, 0, "drafts")
	harness.Run(t, dir, "validate").Want(t, 0, "6 tools")
	before, others := read(t, dir, "tools/get_order.yaml"), read(t, dir, "tools/do.yaml")
	harness.Run(t, dir, "tools", "import", "api.yaml", "get*", "--app", "shop").Want(t, 0, "kept", "--force")
	harness.Run(t, dir, "tools", "import", "piped", "--force").Want(t, 0, "kept      tools/do.yaml")
	if read(t, dir, "tools/get_order.yaml") != before || read(t, dir, "tools/do.yaml") != others {
		t.Error("a file was replaced")
	}
	harness.Run(t, dir, "tools", "import", "api.yaml", "get*", "--app", "shop", "--force").Want(t, 0, "replaced")
}

func TestAnUpstreamsAppIsListedOnATwin(t *testing.T) {
	dir := project{tool: "piped.do", mode: "writes-at-start"}.write(t, scenario("right", "credit", oneCredit))
	if err := os.RemoveAll(filepath.Join(dir, "upstreams")); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, dir, "accept", "web").Want(t, 0, "added do")
	harness.Run(t, dir, "tools", "import", "piped", "--prefix", "piped.").Want(t, 0, "Accepted", "written")
	if tool := read(t, dir, "tools/piped.do.yaml"); !strings.Contains(tool, "destructive: true") {
		t.Errorf("a tool with no hints is\n%s", tool)
	}
	gate(t, dir).Want(t, 0, "1 passed")
}
