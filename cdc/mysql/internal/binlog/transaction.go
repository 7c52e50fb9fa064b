package binlog

import (
	"fmt"
	"math"
	"regexp"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc/mysql/internal/gtid"
)

// Opening is what the first event of a transaction says.
type Opening struct {
	ID gtid.ID
	// UnixMicros is when it was committed where it was first written.
	UnixMicros int64
	// Grouped and XA stand for the BEGIN and XA START that MariaDB leaves out.
	Grouped, XA bool
}

// Opening reads any of the GTID events.
func (e *Event) Opening() (Opening, error) {
	const logicalClockSize, timestampSize, originalFollows = 1 + 8 + 8, 7, 1 << 55
	const standalone, preparedXA = 1, 64
	o, c := Opening{UnixMicros: int64(e.UnixSeconds) * 1e6}, cursor{data: e.Body}
	switch e.Type {
	case TypeTaggedGTID:
		return e.taggedOpening()
	case TypeMariaDBGTID:
		o.ID.Number = c.fixed(8)
		o.ID.Stream = gtid.Stream{MariaDB: true, Domain: uint32(c.fixed(4)), Server: e.serverID}
		flags := c.fixed(1)
		o.Grouped, o.XA = flags&standalone == 0, flags&preparedXA != 0
	default:
		c.take(1)
		copy(o.ID.UUID[:], c.take(len(o.ID.UUID)))
		o.ID.Number = c.fixed(8)
		if len(c.data) >= logicalClockSize+timestampSize { // MySQL 5.7 has no timestamps.
			c.take(logicalClockSize)
			if o.UnixMicros = int64(c.fixed(timestampSize)); o.UnixMicros&originalFollows != 0 {
				immediate := o.UnixMicros &^ originalFollows
				if o.UnixMicros = int64(c.fixed(timestampSize)); o.UnixMicros == 0 {
					o.UnixMicros = immediate
				}
			}
		}
	}
	if c.failed || o.ID.Number >= math.MaxInt64 {
		return o, corrupt("a transaction's id cannot be read")
	}
	return o, nil
}

var validTag = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,31})?$`)

func (e *Event) taggedOpening() (o Opening, err error) {
	defer guard(&err)
	var tagged replication.GtidTaggedLogEvent
	if tagged.Decode(e.Body) != nil || tagged.GNO <= 0 || tagged.GNO == math.MaxInt64 || !validTag.MatchString(tagged.Tag.String()) {
		return o, corrupt("a transaction's id cannot be read")
	}
	o.ID = gtid.ID{Stream: gtid.Stream{UUID: uuid.UUID(tagged.SID), Tag: tagged.Tag.String()}, Number: uint64(tagged.GNO)}
	if o.UnixMicros = int64(tagged.OriginalCommitTimestamp); o.UnixMicros == 0 {
		o.UnixMicros = int64(tagged.ImmediateCommitTimestamp)
	}
	return o, nil
}

// PreviousGTIDs reads the event that lists the transactions before its file.
func (e *Event) PreviousGTIDs() (_ *gtid.Set, err error) {
	defer guard(&err)
	set, err := mysql.DecodeMysqlGTIDSet(e.Body)
	if err != nil {
		return nil, corrupt("a set of transaction ids cannot be read")
	}
	return gtid.Parse(set.String())
}

// guard is for the library's decoders, which do not check their input's length.
func guard(err *error) {
	if recover() != nil {
		*err = corrupt("a transaction's id cannot be read")
	}
}

// XAPrepare reads the event that ends an XA transaction's work. The id is spelled as package ddl does.
func (e *Event) XAPrepare() (xid string, onePhase bool, err error) {
	c := cursor{data: e.Body}
	onePhase = c.fixed(1) != 0
	format, globalSize, branchSize := c.fixed(4), int(c.fixed(4)), int(c.fixed(4))
	xid = fmt.Sprintf("X'%x',X'%x',%d", c.take(globalSize), c.take(branchSize), format)
	if c.failed {
		return "", false, corrupt("an XA transaction's id is cut short")
	}
	return xid, onePhase, nil
}
