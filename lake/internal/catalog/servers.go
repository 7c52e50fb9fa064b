package catalog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/weir/weir/cdc"
)

const (
	connectTimeout = 15 * time.Second
	// maxIdleSeconds is how long a node that is stopped or cut off within a transaction can lock its successor out of those tables.
	maxIdleSeconds = 2
)

func openPostgreSQL(address string) (*sql.DB, dialect, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, dialect{}, badOptions(PostgreSQL, "sslmode, sslrootcert and the others of libpq, and check that the files they name exist")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // Named statements do not survive a pooler.
	code := func(err error) string {
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			return refusal.Code
		}
		return ""
	}
	return pooled(stdlib.OpenDB(*config)), dialect{
		kind: PostgreSQL, setup: []string{createNamespaces, createTables}, unlessPresent: "ON CONFLICT DO NOTHING", numbered: true,
		limitIdling: fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = '%ds'", maxIdleSeconds),
		lacksTable:  func(err error) bool { return code(err) == "42P01" },
		explain: func(err error) error {
			remedy := map[string]string{"28P01": checkLogin, "28000": checkLogin, "3D000": createDatabase, "42501": grantRights}[code(err)]
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
				err = refusal
			}
			return serverProblem(PostgreSQL, net.JoinHostPort(config.Host, fmt.Sprint(config.Port)), err, remedy)
		},
	}, nil
}

func openMySQL(address string) (*sql.DB, dialect, error) {
	parsed, err := url.Parse(address)
	refusal := badOptions(MySQL, "only tls, which is true, skip-verify, preferred or false")
	if err != nil {
		return nil, dialect{}, refusal
	}
	options, config := parsed.Query(), mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "3306")), strings.TrimPrefix(parsed.Path, "/")
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	config.TLSConfig, config.Timeout, config.Logger = cmp.Or(options.Get("tls"), "preferred"), connectTimeout, &mysql.NopLogger{}
	config.Params = map[string]string{"autocommit": "1"} // A server may have it off by default.
	options.Del("tls")
	connector, err := mysql.NewConnector(config)
	if err != nil || len(options) > 0 {
		return nil, dialect{}, refusal
	}
	number := func(err error) uint16 {
		if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
			return refusal.Number
		}
		return 0
	}
	const exactNames = " ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
	return pooled(sql.OpenDB(connector)), dialect{
		kind: MySQL, setup: []string{createNamespaces + exactNames, createTables + exactNames},
		unlessPresent: "ON DUPLICATE KEY UPDATE catalog_name = catalog_name",
		limitIdling:   fmt.Sprint("SET SESSION wait_timeout = ", maxIdleSeconds), endLimit: "SET SESSION wait_timeout = DEFAULT",
		lacksTable: func(err error) bool { return number(err) == 1146 },
		explain: func(err error) error {
			return serverProblem(MySQL, config.Addr, err, map[uint16]string{1045: checkLogin, 1049: createDatabase, 1044: grantRights, 1142: grantRights}[number(err)])
		},
	}, nil
}

func pooled(db *sql.DB) *sql.DB {
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxLifetime(5 * time.Minute) // So that a failover, or a firewall that drops idle connections, is got over.
	return db
}

const (
	checkLogin     = "check the user and password in lake.catalog"
	createDatabase = "create that database, or correct its name in lake.catalog"
	grantRights    = "let the user create, read and change the tables iceberg_tables and iceberg_namespace_properties"
)

func serverProblem(kind Kind, address string, err error, remedy string) error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("the %s catalog at %s failed (%s)", kind, address, strings.Join(strings.Fields(err.Error()), " ")),
		Remedy: cmp.Or(remedy, "check that the server is running, and can be reached from here"),
	}
}

// badOptions leaves out the driver's own error, which quotes the URL.
func badOptions(kind Kind, options string) error {
	return &cdc.Problem{Cause: fmt.Sprintf("the options in the URL of the %s catalog are not valid", kind), Remedy: "use " + options, Permanent: true}
}
