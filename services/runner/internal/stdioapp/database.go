package stdioapp

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
)

// variablesOf leads an app to the live database by the names that led it to its twin.
func variablesOf(database string) (app.Variables, error) {
	v := app.Variables{"PYTHONUNBUFFERED": "1"}
	if database == "" {
		return v, nil
	}
	cfg, err := pgconn.ParseConfig(database)
	address, urlErr := url.Parse(database)
	if err != nil || urlErr != nil || address.Scheme == "" {
		return nil, livedb.ErrBadURL // Their own messages could quote the password.
	}
	v["DATABASE_URL"], v["PGHOST"], v["PGPORT"] = database, cfg.Host, strconv.Itoa(int(cfg.Port))
	v["PGUSER"], v["PGPASSWORD"], v["PGDATABASE"] = cfg.User, cfg.Password, cfg.Database
	for _, setting := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey", "options"} {
		if value := address.Query().Get(setting); value != "" {
			v["PG"+strings.ToUpper(setting)] = value
		}
	}
	return v, nil
}
