package follow

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// surveyInterval is how soon a table is found that appeared without a trace in the binlog, as by a GRANT.
const surveyInterval = 30 * time.Second

// survey is what a server held at a position.
type survey struct {
	tables     []cdc.TableName
	collations map[string]string
	filter     server.Filter
	at         cdc.Position
}

func (f *follower) takeSurvey() (s survey, err error) {
	err = f.Pool.Use(f.ctx, func(conn *server.Conn) error {
		if s.tables, err = conn.Tables(); err != nil {
			return err
		}
		if s.collations, err = conn.DatabaseCollations(); err != nil {
			return err
		}
		if s.filter, err = conn.Filter(); err != nil {
			return err
		}
		s.at, err = conn.End()
		return err
	})
	s.tables = slices.DeleteFunc(s.tables, func(name cdc.TableName) bool { return !f.Follows(name) })
	return s, err
}

func (f *follower) beginDiscovery() error {
	first, err := f.takeSurvey()
	if err != nil {
		return err
	}
	if len(first.tables) == 0 {
		f.Logger.WarnContext(f.ctx, "no table matches the source's patterns yet; `weir check` says more")
	}
	if f.start.NoSnapshot {
		if err := f.startWithoutSnapshot(first); err != nil {
			return err
		}
	}
	if f.mayHaveMissed() {
		f.enrolAll(first.tables) // No cut may suggest that the lake has all there is.
	}
	// A table that the backlog creates needs no read, so the survey waits for the stream.
	f.mail.post(first.at, func() error { return f.adoptSurvey(first) })
	f.jobs.Go(func() {
		for {
			select {
			case <-f.ctx.Done():
				return
			case <-time.After(surveyInterval):
			}
			if next, err := f.takeSurvey(); err == nil {
				f.mail.post(next.at, func() error { return f.adoptSurvey(next) })
			} else if errors.Is(err, fetch.ErrOtherServer) {
				f.mail.post(cdc.Position{}, func() error { return err })
			}
		}
	})
	return nil
}

// mayHaveMissed reports whether a table that is not known may have existed all the same.
func (f *follower) mayHaveMissed() bool {
	return f.Pool != nil && f.patterns != f.Patterns
}

func (f *follower) adoptSurvey(s survey) error {
	if f.surveyed, f.unscheduled = true, true; f.patterns != f.Patterns {
		f.patterns = f.Patterns
		f.catalogChanged()
	}
	for database, collation := range s.collations {
		if f.collations[database] == "" && f.FollowsDatabase(database) {
			f.collations[database] = collation
			f.catalogChanged()
		}
	}
	f.enrolAll(s.tables)
	for _, name := range s.tables {
		if t := f.tables[name]; t.read == nil && s.filter.Check(name.Namespace) != nil {
			f.stale(t, "the server leaves its database out of the binlog")
		}
	}
	return nil
}

func (f *follower) enrolAll(names []cdc.TableName) {
	for _, name := range names {
		if f.tables[name] == nil {
			f.enrol(name)
			f.wantCut() // So that a status shows it.
		}
	}
}

// startWithoutSnapshot takes today's definitions for those at the start, until DDL shows otherwise.
func (f *follower) startWithoutSnapshot(s survey) error {
	for _, name := range s.tables {
		var found fetch.Description
		if err := f.Pool.Describe(f.ctx, name, func(d fetch.Description) { found = d }); err != nil {
			return err
		}
		if found.Definition == nil {
			continue
		}
		layout, err := rows.NewLayout(found.Definition)
		if err != nil {
			continue // It is enrolled like any other, and then says why it cannot be read.
		}
		if err := f.startEmpty(f.add(name), found.Definition, layout, true, "the pipeline starts at start_gtid, without a snapshot"); err != nil {
			return err
		}
		if f.assumedUntil, err = gtid.Parse(found.At.GTIDs); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) assumesDefinitions() bool {
	if f.assumedUntil != nil && f.gtids.Contains(f.assumedUntil) {
		f.assumedUntil = nil
	}
	return f.assumedUntil != nil
}
