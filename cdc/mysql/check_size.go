package mysql

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

const (
	// With binlogs kept for less than this, an outage overnight costs a new snapshot.
	advisedRetention = 24 * time.Hour
	// A busy server across a network is taken to give a tenth of what a local one does.
	likelyRowsPerSecond  = 50_000
	likelyBytesPerSecond = 10 << 20
	// An entry of the key index holds a prefix, the key and a row's place, before compression.
	indexEntryBytes = 16
	// A table without a key is indexed by a digest of each row.
	rowDigestBytes = 24
)

// workload is the size of what a pipeline would copy.
type workload struct {
	server.Size
	indexBytes int64
}

func (w *workload) add(size server.Size, definition *tabledef.Table) {
	const numberBytes, longestUsualKey = 8, 64
	entry, key := int64(indexEntryBytes), definition.Key()
	if len(key) == 0 {
		entry += rowDigestBytes
	}
	for _, place := range key {
		entry += int64(min(max(definition.Columns[place].Length, numberBytes), longestUsualKey))
	}
	w.Rows, w.Bytes, w.indexBytes = w.Rows+size.Rows, w.Bytes+size.Bytes, w.indexBytes+size.Rows*entry
}

func (w *workload) duration(rowsPerSecond int) time.Duration {
	rate := int64(min(cmp.Or(rowsPerSecond, likelyRowsPerSecond), likelyRowsPerSecond))
	return time.Duration(max(w.Rows/rate, w.Bytes/likelyBytesPerSecond, 1)) * time.Second
}

func (l *checklist) checkWorkload(w workload, config Config, retention server.Retention) {
	took := w.duration(config.Reread.RowsPerSecond)
	l.pass("size", fmt.Sprintf("about %s rows in %s: a snapshot may take %v, and the key index up to %s under data_dir",
		humanize.Comma(w.Rows), humanize.IBytes(uint64(w.Bytes)), took, humanize.IBytes(uint64(w.indexBytes))))
	kept := fmt.Sprintf("binlogs are kept for %.4g hours", retention.Duration.Hours())
	switch remedy := "run: " + retention.Setting(max(7*24*time.Hour, 2*took)); {
	case retention.Forever:
		l.pass("binlog retention", "the server's settings let no binlog expire")
	case retention.Duration < took:
		// The binlog is followed during a snapshot, so only an outage can lose it.
		l.warn("binlog retention", fmt.Sprintf("%s, less than the snapshot may take; an outage that long starts the snapshot over", kept), remedy)
	case retention.Duration < advisedRetention:
		l.warn("binlog retention", kept+", and if Weir is stopped for longer it must read every table again", remedy)
	default:
		l.pass("binlog retention", kept)
	}
}

// checkOther looks at a server that may take over, or be read in the source's place.
func (l *checklist) checkOther(ctx context.Context, check string, address server.Address, source *server.Conn) {
	conn, err := server.Dial(ctx, address)
	if err != nil {
		l.warnOf(check, err)
		return
	}
	defer conn.Close()
	settings, err := conn.Settings()
	if err != nil {
		l.warnOf(check, err)
		return
	}
	problems := settings.Unsuitable()
	switch {
	case !settings.GTIDs():
		l.refuse(check, fmt.Sprintf("%s has no GTIDs", address), "set gtid_mode to ON there and on the source")
	case check == checkFailover && len(problems) > 0:
		l.refuse(check, fmt.Sprintf("at %s, %s", address, problems[0].Cause), problems[0].Remedy)
	case !replicates(conn, source):
		l.warn(check, fmt.Sprintf("%s lacks transactions that %s has", address, source.Address), "check that it replicates from there, and its lag")
	default:
		l.pass(check, fmt.Sprintf("%s has the source's transactions", address))
	}
}

const checkFailover = "failover"

func replicates(conn, source *server.Conn) bool {
	end, err := source.End()
	if err != nil {
		return false
	}
	if own, err := conn.End(); err == nil {
		if has, _ := gtid.Covers(own.GTIDs, end.GTIDs); has {
			return true
		}
	}
	has, _ := conn.AwaitGTIDs(end.GTIDs)
	return has
}

func (l *checklist) warnOf(check string, err error) {
	l.fail(check, err)
	(*l)[len(*l)-1].Verdict = cdc.Warned
}
