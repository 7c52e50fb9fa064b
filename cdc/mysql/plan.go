package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/follow"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// Cost is what a statement makes the lake do.
type Cost string

// The costs, from least to most.
const (
	// CostNone leaves the table as it is.
	CostNone Cost = "none"
	// CostMetadata is one commit that writes no data file.
	CostMetadata Cost = "metadata"
	// CostRewrite makes the table again from rows that the lake has.
	CostRewrite Cost = "rewrite"
	// CostReread reads the table from MySQL again.
	CostReread Cost = "reread"
	// CostPause stops the table until somebody acts.
	CostPause Cost = "pause"
)

// Impact is what one statement of a migration would do to one table.
type Impact struct {
	// Line is where the statement starts, from 1.
	Line  int           `json:"line"`
	Table cdc.TableName `json:"table"`
	Cost  Cost          `json:"cost"`
	// Changes says what a reader of the table would notice.
	Changes []string `json:"changes,omitempty"`
	// Reshapes says that it changes the table's columns, or drops it.
	Reshapes bool `json:"reshapes"`
	// Retypes says that it changes a column's type, or leaves no key.
	Retypes bool `json:"retypes"`
	// Cause says why the cost is more than metadata.
	Cause string `json:"cause,omitempty"`
	// Rows and Bytes are the server's estimate of what would be rewritten or read.
	Rows  int64 `json:"rows,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
}

// Plan says what a script would do to the tables that a source follows, given
// their present definitions. It runs none of it. database is the script's default one.
func Plan(ctx context.Context, config Config, database, script string) ([]Impact, error) {
	if !config.Live() {
		return nil, invalid("a plan needs a server to ask for the tables' definitions", "use a pipeline with `mysql`")
	}
	var impacts []Impact
	for _, own := range config.each() {
		found, err := planOn(ctx, own, database, script)
		if err != nil {
			return nil, err
		}
		for _, impact := range found {
			impact.Table = own.qualify(impact.Table)
			impacts = append(impacts, impact)
		}
	}
	return impacts, nil
}

// Schemas returns those that a source's tables would have now, under the names that it delivers.
func Schemas(ctx context.Context, config Config) (map[cdc.TableName]*cdc.Schema, error) {
	schemas := map[cdc.TableName]*cdc.Schema{}
	for _, own := range config.each() {
		p, err := newPlanner(ctx, own, "")
		if err != nil {
			return nil, err
		}
		p.conn.Close()
		for name, schema := range p.preview.Schemas() {
			schemas[own.qualify(name)] = schema
		}
	}
	return schemas, nil
}

func planOn(ctx context.Context, config Config, database, script string) ([]Impact, error) {
	p, err := newPlanner(ctx, config, database)
	if err != nil {
		return nil, err
	}
	defer p.conn.Close()
	parts, err := ddl.Split(script, p.session)
	if err != nil {
		return nil, invalid("the SQL cannot be read: "+err.Error(), "correct it")
	}
	var impacts []Impact
	for _, part := range parts {
		found, err := p.plan(part)
		if err != nil {
			return nil, err
		}
		impacts = append(impacts, found...)
	}
	return impacts, nil
}

type planner struct {
	conn    *server.Conn
	session ddl.Session
	preview *follow.Preview
	// sizes follows rows from name to name.
	sizes map[cdc.TableName]server.Size
}

func newPlanner(ctx context.Context, config Config, database string) (*planner, error) {
	conn, tables, err := config.dial(ctx)
	if err != nil {
		return nil, err
	}
	p := &planner{conn: conn, sizes: map[cdc.TableName]server.Size{}}
	if err := p.load(tables, database); err != nil {
		conn.Close()
		return nil, err
	}
	return p, nil
}

func (p *planner) load(tables selection, database string) error {
	settings, err := p.conn.Settings()
	if err != nil {
		return err
	}
	names, _, err := matchTables(p.conn, tables)
	if err != nil {
		return err
	}
	collations, err := p.conn.DatabaseCollations()
	if err != nil {
		return err
	}
	definitions := map[cdc.TableName]*tabledef.Table{}
	for _, name := range names {
		if definitions[name], err = fetch.Definition(p.conn, settings, name); fetch.Passing(err) && server.Code(err) == 0 {
			return err
		}
		if p.sizes[name], err = p.conn.EstimateSize(name); err != nil {
			return err
		}
	}
	if databases := databasesOf(names); database == "" && len(databases) == 1 {
		database = databases[0]
	}
	p.preview, p.session = follow.NewPreview(definitions, collations, tables.matches), fetch.Session(settings)
	p.session.Database, p.session.SQLMode = database, ddl.SQLMode(settings["sql_mode"])
	p.session.Started, p.session.Zone = time.Now(), time.UTC
	return nil
}

func (p *planner) plan(part ddl.Part) (impacts []Impact, err error) {
	p.session.Database = part.Database
	forecasts, err := p.preview.Apply(part.Text, p.session)
	if err != nil {
		return nil, invalid(fmt.Sprintf("the statement at line %d cannot be planned: %v", part.Line, err), "correct it, or name its database with --database")
	}
	sizes := make([]server.Size, len(forecasts))
	for i, forecast := range forecasts {
		size, known := p.sizes[forecast.From]
		if !known && forecast.From != (cdc.TableName{}) {
			if size, err = p.conn.EstimateSize(forecast.From); err != nil {
				return nil, err
			}
		}
		sizes[i], impacts = size, append(impacts, impactOf(forecast, part.Line, size))
	}
	for i, forecast := range forecasts {
		p.sizes[forecast.Table] = sizes[i]
	}
	return impacts, nil
}

func impactOf(forecast follow.Forecast, line int, size server.Size) Impact {
	impact := Impact{Line: line, Table: forecast.Table, Cost: CostMetadata, Changes: forecast.Changes, Retypes: forecast.Retypes,
		Reshapes: len(forecast.Changes) > 0 || forecast.Action == follow.Drop}
	switch {
	case forecast.Unfit:
		impact.Cost, impact.Cause = CostPause, forecast.Cause
	case forecast.Action == follow.Reread:
		impact.Cost, impact.Cause, impact.Rows, impact.Bytes = CostReread, forecast.Cause, size.Rows, size.Bytes
	case forecast.Action == follow.Rewrite:
		impact.Cost, impact.Cause, impact.Rows, impact.Bytes = CostRewrite, forecast.Cause, size.Rows, size.Bytes
	case forecast.Action == follow.Empty, forecast.Action == follow.Drop:
		impact.Changes = []string{forecast.Cause}
	case len(impact.Changes) == 0:
		impact.Cost = CostNone
	}
	return impact
}
