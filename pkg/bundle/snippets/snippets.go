// Package snippets writes the settings by which MCP clients use a shipped server. None holds a token.
package snippets

import (
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

// The placeholders.
const (
	Token   = "YOUR_TOKEN"
	Folder  = "/path/to/bundle"
	Program = "/path/to/shipyard"
)

// A Snippet is text for one client.
type Snippet struct {
	Client string `json:"client"`
	Where  string `json:"where"`
	Text   string `json:"text"`
}

type object = map[string]any

func encode(value object) string {
	text, _ := bundle.Encode(value) // It holds only text.
	return strings.TrimSpace(string(text))
}

// clientName has only what every client takes in a server's name.
func clientName(name string) string { return strings.ReplaceAll(name, ".", "-") }

func all(name, claudeCode string, desktop object, codex string, cursor, vsCode object) []Snippet {
	return []Snippet{
		{"claude-code", "Claude Code: run this", claudeCode},
		{"claude-desktop", "Claude Desktop: claude_desktop_config.json", encode(object{"mcpServers": object{name: desktop}})},
		{"codex", "Codex: ~/.codex/config.toml", "[mcp_servers." + name + "]\n" + codex},
		{"cursor", "Cursor: ~/.cursor/mcp.json", encode(object{"mcpServers": object{name: cursor}})},
		{"vscode", "VS Code: .vscode/mcp.json", encode(vsCode)},
	}
}

// HTTP has every client's snippet for a running server, and says what to put in place of the placeholder.
func HTTP(name, url string) (all []Snippet, note string) {
	return overHTTP(name, url), "Put the token that was shown when the server was run in place of " + Token + "."
}

// Stdio is HTTP for a bundle that the client starts. A client has its own PATH and home, so the settings
// have the program's full path and the key that the bundle is verified with.
func Stdio(name, program, trustedKey string) (all []Snippet, note string) {
	note = fmt.Sprintf("Put the full path of the bundle's folder in place of %s. The client must also give it the "+
		"variables that shipyard validate %s lists, such as the database's URL.", Folder, name)
	if program == "" {
		program = Program
		note += " Put the full path of shipyard on the client's machine in place of " + Program + "."
	}
	return overStdio(name, program, strings.TrimSpace(trustedKey)), note
}

// overHTTP is for a running server.
func overHTTP(name, url string) []Snippet {
	name = clientName(name)
	variable := "MCP_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_TOKEN"
	return all(
		name,
		fmt.Sprintf(`claude mcp add --transport http %s %s --header "Authorization: Bearer %s"`, name, url, Token),
		// Its file takes only stdio servers, so mcp-remote stands between.
		object{
			"command": "npx",
			"args":    []string{"-y", "mcp-remote", url, "--header", "Authorization:${AUTH_HEADER}"},
			"env":     object{"AUTH_HEADER": "Bearer " + Token},
		},
		fmt.Sprintf("url = %q\n# Start Codex with %s=%s\nbearer_token_env_var = %[2]q", url, variable, Token),
		object{"url": url, "headers": object{"Authorization": "Bearer " + Token}},
		// The file is often committed, so VS Code asks for the token and keeps it itself.
		object{
			"inputs": []object{
				{"type": "promptString", "id": name + "-token", "description": Token + " for " + name, "password": true},
			},
			"servers": object{
				name: object{"type": "http", "url": url, "headers": object{"Authorization": "Bearer ${input:" + name + "-token}"}},
			},
		},
	)
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func overStdio(name, program, trustedKey string) []Snippet {
	const variable = "SHIPYARD_TRUSTED_KEY"
	name = clientName(name)
	args, env := []string{"run-bundle", Folder, "--stdio"}, object{variable: trustedKey}
	command := object{"command": program, "args": args, "env": env}
	return all(name,
		fmt.Sprintf("claude mcp add %s --env %s -- %s %s",
			name, shellQuote(variable+"="+trustedKey), shellQuote(program), strings.Join(args, " ")),
		command,
		fmt.Sprintf("command = %q\nargs = [\"%s\"]\nenv = { %s = %q }", program, strings.Join(args, `", "`), variable, trustedKey),
		command,
		object{"servers": object{name: object{"type": "stdio", "command": program, "args": args, "env": env}}},
	)
}
