package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/follow"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// promotionInterval is how soon a planned switch to another server is noticed.
const promotionInterval = 5 * time.Second

// candidate is a server that the pipeline can go on from.
type candidate struct {
	conn     *server.Conn
	settings server.Settings
	start    follow.Start
}

// rank is lower for the better. A writable server is sure to have every later change.
func (c *candidate) rank() (rank int) {
	if c.start.Gap {
		rank += 2
	}
	if c.settings.ReadOnly() {
		rank++
	}
	return rank
}

// choose prefers the first server that has all the binlog that is needed, and is writable.
func (s *source) choose(ctx context.Context, from cdc.Position) (best *candidate, _ error) {
	var refusals []error
	for _, address := range s.servers {
		next, err := s.consider(ctx, address, from)
		switch {
		case err != nil:
			refusals = append(refusals, err)
			continue
		case best == nil:
			best = next
		case next.rank() < best.rank():
			best.conn.Close()
			best = next
		default:
			next.conn.Close()
		}
		if best.rank() == 0 {
			break
		}
	}
	if best == nil {
		return nil, joinRefusals(refusals)
	}
	return best, nil
}

// joinRefusals is permanent only if each server's refusal is.
func joinRefusals(refusals []error) error {
	if len(refusals) == 1 {
		return refusals[0]
	}
	var texts []string
	permanent := true
	for _, refusal := range refusals {
		problem, ok := errors.AsType[*cdc.Problem](refusal)
		texts, permanent = append(texts, refusal.Error()), permanent && ok && problem.Permanent
	}
	return &cdc.Problem{Cause: "no server can be followed: " + strings.Join(texts, ". And "), Permanent: permanent}
}

func (s *source) consider(ctx context.Context, address server.Address, from cdc.Position) (_ *candidate, err error) {
	c := &candidate{}
	if c.conn, err = server.Dial(ctx, address); err != nil {
		return nil, err
	}
	if c.settings, err = c.conn.Settings(); err == nil {
		if problems := c.settings.Unsuitable(); len(problems) > 0 {
			err = problems[0]
		} else {
			c.start, err = s.takeUp(ctx, c.conn, c.settings, from)
		}
	}
	if err != nil {
		c.conn.Close()
		return nil, err
	}
	return c, nil
}

// watchForPromotion ends the run when its server has become read-only and another
// takes the writes, since a demoted server may never hear of them.
func (s *source) watchForPromotion(ctx context.Context, current server.Address, end context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(promotionInterval):
		}
		here, _, writable := probe(ctx, current)
		if writable || here == nil {
			continue
		}
		for _, address := range s.servers {
			if there, purged, writable := probe(ctx, address); writable && there != nil && there.Contains(here) && here.Contains(purged) {
				end(&cdc.Problem{Cause: fmt.Sprintf("%s is read-only and %s is not, so Weir moves there", current, address)})
				return
			}
		}
	}
}

// probe returns a server's transactions and those that it has purged, or nils if it cannot be followed by GTID.
func probe(ctx context.Context, address server.Address) (executed, purged *gtid.Set, writable bool) {
	conn, err := server.Dial(ctx, address)
	if err != nil {
		return nil, nil, false
	}
	defer conn.Close()
	settings, err := conn.Settings()
	if err != nil || !settings.GTIDs() || len(settings.Unsuitable()) > 0 {
		return nil, nil, false
	}
	end, endErr := conn.End()
	gone, goneErr := conn.PurgedGTIDs()
	executed, executedErr := gtid.Parse(end.GTIDs)
	purged, purgedErr := gtid.Parse(gone)
	if errors.Join(endErr, goneErr, executedErr, purgedErr) != nil {
		return nil, nil, false
	}
	return executed, purged, !settings.ReadOnly()
}
