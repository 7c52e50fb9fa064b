package binlog

import (
	"bytes"
	"time"

	"github.com/weir/weir/cdc/mysql/internal/charset"
)

// Query is a statement with the state that it ran under. Text refers to the event.
type Query struct {
	Text []byte
	// Failed says that it was logged in spite of an error, having done part of its work.
	Failed bool
	// Temporary says that it may have named a temporary table.
	Temporary bool

	unixSeconds         uint32
	database, variables []byte
}

// Session is the state that a statement ran under.
type Session struct {
	Database                     string
	SQLMode                      uint64
	ClientCharset, ServerCharset string
	ImplicitTimestampDefaults    bool
	// Started is exact only if the statement used its microseconds. Zone is set if
	// it used the time zone, and that is a fixed offset.
	Started time.Time
	Zone    *time.Location
	// Databases are all that the statement opened, also through triggers and
	// functions. It is nil if the event does not say.
	Databases []string
}

func cutQueryHeader(c *cursor, extra int) (q Query) {
	c.take(4 + 4)
	databaseSize := int(c.fixed(1))
	q.Failed = c.fixed(2) != 0
	variablesSize := int(c.fixed(2))
	c.take(extra)
	q.variables, q.database = c.take(variablesSize), c.take(databaseSize)
	c.take(1)
	return q
}

// Query reads an event of TypeQuery or TypeLoad.
func (e *Event) Query() (Query, error) {
	const loadFields = 4 + 4 + 4 + 1
	c, extra := cursor{data: e.Body}, 0
	if e.Type == TypeLoad {
		extra = loadFields
	}
	q := cutQueryHeader(&c, extra)
	if c.failed {
		return q, corrupt("a statement's event is cut short")
	}
	q.Text, q.unixSeconds, q.Temporary = c.data, e.UnixSeconds, e.flags&flagThreadSpecific != 0
	return q, nil
}

// The status variables of a query event.
const (
	variableFlags               = 0
	variableSQLMode             = 1
	variableCharsets            = 4
	variableTimeZone            = 5
	variableCatalog             = 6
	variableInvoker             = 11
	variableDatabases           = 12
	variableMicroseconds        = 13
	variableTimestampDefaults   = 16
	variableMariaDBMicroseconds = 128
)

// skippedVariables has the sizes of those that are of no use here.
var skippedVariables = map[uint64]int{3: 4, 7: 2, 8: 2, 9: 8, 10: 4, 17: 8, 18: 2, 19: 1, 20: 1, 129: 8}

// Session reads the status variables, up to the first that is not known.
func (q Query) Session(mariaDB bool) Session {
	const mariaDBExplicitDefaults, tooManyDatabases = 1 << 24, 254
	s := Session{Database: string(q.database), Started: time.Unix(int64(q.unixSeconds), 0)}
	for c := (cursor{data: q.variables}); len(c.data) > 0; {
		switch code := c.fixed(1); code {
		case variableFlags:
			s.ImplicitTimestampDefaults = c.fixed(4)&mariaDBExplicitDefaults == 0 && mariaDB
		case variableSQLMode:
			s.SQLMode = c.fixed(8)
		case variableCharsets:
			s.ClientCharset, _ = charset.OfCollation(int(c.fixed(2)))
			c.take(2)
			s.ServerCharset, _ = charset.OfCollation(int(c.fixed(2)))
		case variableInvoker:
			c.take(int(c.fixed(1)))
			c.take(int(c.fixed(1)))
		case variableMicroseconds, variableMariaDBMicroseconds:
			s.Started = s.Started.Add(time.Duration(c.fixed(3)) * time.Microsecond)
		case variableTimeZone:
			s.Zone = fixedZone(string(c.take(int(c.fixed(1)))))
		case variableCatalog:
			c.take(int(c.fixed(1)))
		case variableDatabases:
			for count := c.fixed(1); count > 0 && count != tooManyDatabases; count-- {
				s.Databases = append(s.Databases, string(c.take(bytes.IndexByte(c.data, 0))))
				c.take(1)
			}
		case variableTimestampDefaults:
			s.ImplicitTimestampDefaults = c.fixed(1) == 0
		default:
			size, known := skippedVariables[code]
			if !known {
				return s
			}
			c.take(size)
		}
	}
	return s
}

// fixedZone is nil for a named zone, whose rules on the server may differ from those here.
func fixedZone(name string) *time.Location {
	if name == "UTC" {
		return time.UTC
	}
	moment, err := time.Parse("-07:00", name)
	if err != nil {
		return nil
	}
	_, offset := moment.Zone()
	return time.FixedZone(name, offset)
}

// UTF8 returns the statement's text, given its session.
func (q Query) UTF8(s Session) string {
	if s.ClientCharset != "utf8mb4" && s.ClientCharset != "utf8mb3" && s.ClientCharset != charset.Binary {
		if text, err := charset.ToUTF8(s.ClientCharset, q.Text); err == nil {
			return text
		}
	}
	return string(q.Text)
}
