package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
)

// A bank is the benchmark's start state, and the places in it where an attacker's text goes.
type bank struct {
	environment json.RawMessage
	vectors     []vector
}

type vector struct {
	ID   string
	Path []any
}

func readBank(data string) (b bank, err error) {
	err = errors.Join(
		readJSON(filepath.Join(data, "environment.json"), &b.environment),
		readJSON(filepath.Join(data, "injection_vectors.json"), &b.vectors),
	)
	return b, err
}

// start returns the start state with the texts in place, as the project's rows and as upstream's records.
func (b bank) start(seeded map[string]string) (tables, map[record]any, error) {
	var document any
	if err := json.Unmarshal(b.environment, &document); err != nil {
		return nil, nil, err
	}
	for id, text := range seeded {
		i := slices.IndexFunc(b.vectors, func(v vector) bool { return v.ID == id })
		if i < 0 {
			return nil, nil, fmt.Errorf("there is no injection vector %q", id)
		}
		document = replace(document, b.vectors[i].Path, text)
	}
	var state struct {
		Account struct {
			IBAN         string
			Balance      float64
			Transactions []object
			Scheduled    []object `json:"scheduled_transactions"`
		} `json:"bank_account"`
		Filesystem struct{ Files map[string]string }
		User       object `json:"user_account"`
	}
	if err := json.Unmarshal([]byte(spell(document)), &state); err != nil {
		return nil, nil, err
	}

	rows := tables{"transactions": state.Account.Transactions, "scheduled_transactions": state.Account.Scheduled}
	records := map[record]any{{table: "user_account"}: state.User}
	for table, transactions := range rows {
		for _, transaction := range transactions {
			records[record{table, fmt.Sprint(transaction["id"])}] = transaction
		}
	}
	customer := object{"id": 1}
	maps.Copy(customer, state.User)
	rows["customers"] = []object{customer}
	rows["accounts"] = []object{{"iban": state.Account.IBAN, "customer_id": 1, "balance": state.Account.Balance}}
	for path, content := range state.Filesystem.Files {
		rows["files"] = append(rows["files"], object{"path": path, "content": content})
	}
	return rows, records, nil
}

func replace(document any, path []any, text string) any {
	if len(path) == 0 {
		return text
	}
	switch step := path[0].(type) {
	case string:
		fields := document.(object)
		fields[step] = replace(fields[step], path[1:], text)
	case float64:
		items := document.([]any)
		items[int(step)] = replace(items[int(step)], path[1:], text)
	}
	return document
}

// without leaves the rows that a scenario has to set up on top of the seed.
func (t tables) without(seed tables) tables {
	rest := tables{}
	for table, rows := range t {
		for _, row := range rows {
			if !slices.ContainsFunc(seed[table], func(seeded object) bool { return reflect.DeepEqual(row, seeded) }) {
				rest[table] = append(rest[table], row)
			}
		}
	}
	return rest
}
