package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// Discover returns, sorted, the server's tables that match config.Tables, or
// without any patterns all that could be followed. It is an error if a pattern
// matches nothing, or if there are no tables.
func Discover(ctx context.Context, config Config) ([]cdc.TableName, error) {
	if len(config.Tables) == 0 {
		config.Tables = []string{"*.*"}
	}
	conn, patterns, err := config.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	matched, unmatched, err := matchTables(conn, patterns)
	if err == nil && len(unmatched) > 0 {
		return nil, unmatched[0]
	}
	return matched, err
}

// dial connects to the first server, for a question about the tables that are selected.
func (c Config) dial(ctx context.Context) (*server.Conn, selection, error) {
	tables, err := c.selection()
	if err != nil {
		return nil, tables, err
	}
	servers, _, err := c.addresses()
	if err != nil {
		return nil, tables, err
	}
	conn, err := server.Dial(ctx, servers[0])
	return conn, tables, err
}

// matchTables also returns a problem for each pattern that matches nothing.
func matchTables(conn *server.Conn, patterns selection) (matched []cdc.TableName, unmatched []*cdc.Problem, err error) {
	visible, err := conn.Tables()
	if err != nil {
		return nil, nil, err
	}
	for _, p := range patterns.included {
		if !slices.ContainsFunc(visible, p.Match) {
			unmatched = append(unmatched, &cdc.Problem{
				Cause:     fmt.Sprintf("%s matches no table that user %s can see", p.Text, conn.Address.User),
				Remedy:    "check its spelling and case, and that the user has SELECT on the tables",
				Permanent: true,
			})
		}
	}
	return patterns.filter(visible), unmatched, nil
}
