package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/follow"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/server"
)

// takeUp decides where a server's binlog is read from, or refuses the server.
func (s *source) takeUp(ctx context.Context, conn *server.Conn, settings server.Settings, from cdc.Position) (follow.Start, error) {
	complete := conn.CompleteTo()
	end, err := conn.End()
	if err != nil {
		return follow.Start{}, err
	}
	end.Server, end.ByGTID, end.Time = settings.Identity(), settings.GTIDs(), complete
	r := resumption{conn: conn, from: from, end: end}
	switch isNew := from.Server == "" && from.File == ""; {
	case isNew && s.config.StartGTID != "":
		return r.atGTID(ctx, s.config.StartGTID)
	case isNew:
		return follow.Start{Position: end}, nil
	case s.abandoning, s.config.AbandonPosition != "" && s.config.AbandonPosition == from.String():
		return r.acrossGap("its position was given up with abandon_position"), nil
	case from.ByGTID && end.ByGTID:
		return r.byGTID(ctx)
	}
	return r.byFile()
}

// resumption compares a pipeline's position with the end of one server's binlog.
type resumption struct {
	conn      *server.Conn
	from, end cdc.Position
}

func (r resumption) acrossGap(cause string) follow.Start {
	return follow.Start{Position: r.end, Gap: true, Repositioned: cause}
}

func (r resumption) purged() follow.Start {
	return r.acrossGap(fmt.Sprintf("%s has purged binlogs that Weir had not read", r.conn.Address))
}

func (r resumption) refuse(fault, remedy string) (follow.Start, error) {
	return follow.Start{}, invalid(fmt.Sprintf("MySQL at %s %s", r.conn.Address, fault), remedy+", or "+follow.Abandon(r.from.String()))
}

func (r resumption) atGTID(ctx context.Context, set string) (follow.Start, error) {
	parsed, err := gtid.Parse(set)
	if err != nil {
		return follow.Start{}, err
	}
	if !r.end.ByGTID {
		return follow.Start{}, invalid("start_gtid is set, but the server's gtid_mode is not ON", "turn it on, or remove start_gtid to take a snapshot")
	}
	r.from = cdc.Position{ByGTID: true, GTIDs: parsed.String(), Server: r.end.Server}
	has, purged, err := r.compareGTIDs(ctx)
	switch {
	case err != nil:
		return follow.Start{}, err
	case !has:
		return follow.Start{}, invalid(fmt.Sprintf("MySQL at %s has not executed all of start_gtid", r.conn.Address), "correct it; the server has "+r.end.GTIDs)
	case purged:
		return follow.Start{}, invalid(fmt.Sprintf("MySQL at %s has purged binlogs that follow start_gtid", r.conn.Address), "give the whole set, of every server that has written, or remove start_gtid to take a snapshot")
	}
	return follow.Start{Position: r.from, NoSnapshot: true}, nil
}

func (r resumption) byGTID(ctx context.Context) (follow.Start, error) {
	has, purged, err := r.compareGTIDs(ctx)
	switch {
	case err != nil:
		return follow.Start{}, err
	case !has:
		return r.refuse(fmt.Sprintf("lacks transactions that are already in the lake (it has %q)", r.end.GTIDs), "let it catch up, or name a server that has them")
	case purged:
		return r.purged(), nil
	case r.from.Server == r.end.Server:
		return follow.Start{Position: r.from}, nil
	}
	moved := cdc.Position{ByGTID: true, GTIDs: r.from.GTIDs, Server: r.end.Server, Time: r.from.Time}
	return follow.Start{Position: moved, Repositioned: fmt.Sprintf("it now follows %s, which has every transaction so far", r.conn.Address)}, nil
}

func (r resumption) compareGTIDs(ctx context.Context) (has, purged bool, err error) {
	// A server sends a transaction a moment before it lists it as executed.
	for end, tries := r.end, 1; ; tries++ {
		if has, err = gtid.Covers(end.GTIDs, r.from.GTIDs); err != nil || has || tries == 5 || ctx.Err() != nil {
			break
		}
		time.Sleep(100 * time.Millisecond)
		if end, err = r.conn.End(); err != nil {
			break
		}
	}
	if err != nil || !has {
		return false, false, err
	}
	gone, err := r.conn.PurgedGTIDs()
	if err != nil {
		return false, false, err
	}
	kept, err := gtid.Covers(r.from.GTIDs, gone)
	return true, !kept, err
}

func (r resumption) byFile() (follow.Start, error) {
	if r.from.Server != r.end.Server {
		return r.refuse("is not the server whose binlog Weir was reading, and without GTIDs a position means nothing on another", "go back to that server")
	}
	sizes, err := r.conn.BinlogSizes()
	if err != nil {
		return follow.Start{}, err
	}
	switch size, exists := sizes[r.from.File]; {
	case !exists && binlog.FileNumber(r.from.File) < binlog.FileNumber(r.end.File):
		return r.purged(), nil
	case size < r.from.Offset:
		return r.refuse(fmt.Sprintf("has a binlog that ends before %s:%d, which is already in the lake", r.from.File, r.from.Offset), "undo its reset or restore")
	}
	r.from.ByGTID, r.from.GTIDs = false, ""
	return follow.Start{Position: r.from}, nil
}
