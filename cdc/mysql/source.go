// Package mysql is the source that follows a MySQL or MariaDB server, or its archived binlogs.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/follow"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/merge"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// source follows one server, or files.
type source struct {
	config  Config
	follow  follow.Config
	servers []server.Address
	replica *server.Address
	// abandoning says that the last run ended at the impasse that the configuration gives up on.
	abandoning bool
}

// New returns a source that has not connected yet.
func New(config Config, logger *slog.Logger) (cdc.Source, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if len(config.Servers) == 0 {
		return newSource(config, logger)
	}
	parts := map[string]cdc.Source{}
	for _, own := range config.each() {
		part, err := newSource(own, logger.With("server", own.server))
		if err != nil {
			return nil, err
		}
		parts[own.server] = part
	}
	return merge.New(parts), nil
}

func newSource(config Config, logger *slog.Logger) (*source, error) {
	tables, err := config.selection()
	s := &source{config: config, follow: follow.Config{
		Follows: tables.matches, FollowsDatabase: tables.included.MatchDatabase, Patterns: fmt.Sprintf("%q %q", config.Tables, config.ExcludeTables),
		Requests: follow.NewRequests(), Logger: logger,
		RowsPerSecond: config.Reread.RowsPerSecond, ReviewAboveRows: config.Reread.Budget(),
	}}
	if err == nil && config.URL != "" {
		s.servers, s.replica, err = config.addresses()
	}
	return s, err
}

func (s *source) Request(request cdc.Request) { s.follow.Requests.Add(request) }

func (s *source) Run(ctx context.Context, from cdc.Bookmark, sink cdc.Sink) error {
	if len(from.Position.Parts) > 0 {
		return invalid("the pipeline was started with `servers`, which gave its tables their names", "keep `servers`, or start a pipeline of another name")
	}
	if s.config.URL == "" {
		archive := binlog.NewArchive(s.config.BinlogFiles, from.Position)
		defer archive.Close()
		return follow.Run(ctx, s.follow, from, follow.Start{Position: from.Position}, archive, sink)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	chosen, err := s.choose(ctx, from.Position)
	if err != nil {
		return err
	}
	defer chosen.conn.Close()
	dump, err := chosen.conn.Dump(chosen.start.Position)
	if err != nil {
		return err
	}
	config := s.follow
	config.Pool = fetch.NewPool(ctx, fetch.Config{
		Address: chosen.conn.Address, Settings: chosen.settings, Replica: s.replica, MaxLag: s.config.Reread.MaxReplicaLag,
		Readers: cmp.Or(s.config.Readers, defaultReaders), ChunkRows: cmp.Or(s.config.ChunkRows, defaultChunkRows),
	})
	if len(s.servers) > 1 {
		go s.watchForPromotion(ctx, chosen.conn.Address, cancel)
	}
	err = follow.Run(ctx, config, from, chosen.start, dump, sink)
	impasse, stuck := errors.AsType[*follow.ImpasseError](err)
	if s.abandoning = stuck && impasse.Place == s.config.AbandonPosition; s.abandoning {
		return &cdc.Problem{Cause: impasse.Error() + ", which abandon_position gives up"}
	}
	return cmp.Or(context.Cause(ctx), err)
}

// Contains reports whether a position is at or past every transaction of a GTID set.
func Contains(position cdc.Position, set string) (bool, error) {
	if _, err := gtid.Parse(set); err != nil {
		return false, invalid("the GTID set cannot be read: "+err.Error(), "take it from @@gtid_executed, or MariaDB's @@last_gtid")
	}
	if !position.ByGTID && position.File != "" {
		return false, invalid("the pipeline's source has no GTIDs", "set its gtid_mode to ON")
	}
	return gtid.Covers(position.GTIDs, set)
}
