package main

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
)

type retailUser struct {
	Name, Address  object
	Email          string
	PaymentMethods map[string]object `json:"payment_methods"`
	Orders         []string
}

type retailProduct struct {
	Name     string
	Variants map[string]object
}

type retailOrder struct {
	UserID              string `json:"user_id"`
	Status              string
	Address             object
	Items, Fulfillments []object
	PaymentHistory      []object `json:"payment_history"`
}

// retailStart returns the start state as the project's rows, and as upstream's records.
func retailStart(data string) (tables, map[record]any, error) {
	var users map[string]retailUser
	var products map[string]retailProduct
	var orders map[string]retailOrder
	start := map[record]any{}
	for table, target := range map[string]any{"users": &users, "products": &products, "orders": &orders} {
		var documents object
		path := filepath.Join(data, table+".json")
		if err := errors.Join(readJSON(path, target), readJSON(path, &documents)); err != nil {
			return nil, nil, err
		}
		for key, document := range documents {
			start[record{table, key}] = document
		}
	}

	seed := tables{}
	add := func(table string, parts ...object) {
		row := object{}
		for _, part := range parts {
			maps.Copy(row, part)
		}
		seed[table] = append(seed[table], row)
	}
	for id, user := range users {
		add("users", object{"user_id": id, "email": user.Email}, user.Name, user.Address)
		for methodID, method := range user.PaymentMethods {
			delete(method, "id")
			add("payment_methods", object{"payment_method_id": methodID, "user_id": id}, method)
		}
	}
	for id, product := range products {
		add("products", object{"product_id": id, "name": product.Name})
		for _, variant := range product.Variants {
			add("variants", object{"product_id": id}, variant)
		}
	}
	for id, order := range orders {
		position := slices.Index(users[order.UserID].Orders, id) + 1
		add("orders", object{"order_id": id, "user_id": order.UserID, "position": position, "status": order.Status}, order.Address)
		for i, item := range order.Items {
			add("order_items", object{"order_id": id, "line": i + 1, "item_id": item["item_id"], "price": item["price"]})
		}
		for i, fulfillment := range order.Fulfillments {
			add("fulfillments", object{"order_id": id, "line": i + 1}, fulfillment)
		}
		for i, payment := range order.PaymentHistory {
			add("payments", object{"order_id": id, "line": i + 1}, payment)
		}
	}
	return seed, start, nil
}
