package pgrole_test

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgrole"
)

func TestVerifierAdmitsOnlyItsPassword(t *testing.T) {
	ctx := t.Context()
	admin, err := pgx.Connect(ctx, pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	password, verifier := pgrole.NewPassword()
	if _, err := admin.Exec(ctx, "create role teller login password '"+verifier+"'"); err != nil {
		t.Fatal(err)
	}
	login := func(password string) error {
		config := admin.Config()
		config.User, config.Password = "teller", password
		_, err := pgx.ConnectConfig(ctx, config)
		return err
	}
	if err := login(password); err != nil {
		t.Errorf("the right password was refused: %v", err)
	}
	another, _ := pgrole.NewPassword()
	for _, wrong := range []string{another, verifier, ""} {
		var refusal *pgconn.PgError
		if err := login(wrong); !errors.As(err, &refusal) || refusal.Code != "28P01" {
			t.Errorf("login(%q) = %v, want invalid_password", wrong, err)
		}
	}
}
