// Package builtin holds the small tools that every project has, and that need nothing but their arguments.
package builtin

import (
	"crypto/sha256"
	"crypto/sha512"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"time"
	_ "time/tzdata" // An image has no zone files.
	"unicode/utf8"
)

// Fetch reaches outside, so the tool layer runs it.
const Fetch = "fetch"

// Time reads a clock, which the tool layer gives to TimeAt.
const Time = "time"

// Definitions has a tool file for each of them.
//
//go:embed tools.yaml
var Definitions []byte

// Functions has the others by name. The arguments fit the tool's schema, and an error is the model's to hear.
var Functions = map[string]func(args map[string]any) (map[string]any, error){
	"calculate": calculate, "encode": encode, "decode": decode, "hash": hash,
}

func text(args map[string]any, name string) string {
	value, _ := args[name].(string)
	return value
}

// TimeAt is the time tool at one moment.
func TimeAt(at time.Time) func(args map[string]any) (map[string]any, error) {
	return func(args map[string]any) (map[string]any, error) { return now(at, args) }
}

func now(at time.Time, args map[string]any) (map[string]any, error) {
	zone, err := time.LoadLocation(text(args, "timezone"))
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Paris", text(args, "timezone"))
	}
	t := at.In(zone)
	return map[string]any{"time": t.Format(time.RFC3339), "weekday": t.Weekday().String(), "timezone": zone.String()}, nil
}

var encodings = map[string]struct {
	encode func([]byte) string
	decode func(string) ([]byte, error)
}{
	"base64":    {base64.StdEncoding.EncodeToString, base64.StdEncoding.DecodeString},
	"base64url": {base64.RawURLEncoding.EncodeToString, base64.RawURLEncoding.DecodeString},
	"hex":       {hex.EncodeToString, hex.DecodeString},
	"url": {func(data []byte) string { return url.QueryEscape(string(data)) }, func(encoded string) ([]byte, error) {
		decoded, err := url.QueryUnescape(encoded)
		return []byte(decoded), err
	}},
}

func encode(args map[string]any) (map[string]any, error) {
	return map[string]any{"text": encodings[text(args, "encoding")].encode([]byte(text(args, "text")))}, nil
}

func decode(args map[string]any) (map[string]any, error) {
	data, err := encodings[text(args, "encoding")].decode(text(args, "text"))
	if err == nil && !utf8.Valid(data) {
		err = errors.New("it decodes to bytes that are not text")
	}
	return map[string]any{"text": string(data)}, err
}

func hash(args map[string]any) (map[string]any, error) {
	h := sha256.New()
	if text(args, "algorithm") == "sha512" {
		h = sha512.New()
	}
	h.Write([]byte(text(args, "text")))
	return map[string]any{"hex": hex.EncodeToString(h.Sum(nil))}, nil
}
