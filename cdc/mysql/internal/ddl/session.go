package ddl

import (
	"strings"
	"time"
)

// Session is the state under which a statement ran.
type Session struct {
	// Database is the default database.
	Database string
	// SQLMode holds the bits of sql_mode, as in a query event.
	SQLMode uint64
	// ServerCharset is character_set_server, or collation_server, which says more.
	ServerCharset string
	// ServerVersion is 80403 for 8.4.3. Zero stands for the newest.
	ServerVersion int
	MariaDB       bool
	// LowerCaseNames folds the names of tables and databases.
	LowerCaseNames bool
	// ImplicitTimestampDefaults is explicit_defaults_for_timestamp=OFF.
	ImplicitTimestampDefaults bool
	// Started is the event's timestamp with the microseconds of its status, and
	// Zone the session's time zone. They tell what old rows hold in a column that
	// is added with DEFAULT CURRENT_TIMESTAMP, and may be zero if not known.
	Started time.Time
	Zone    *time.Location
}

// Bits of sql_mode.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMaxDB              = 1 << 12
	modeNoBackslashEscapes = 1 << 20
	modeStrictTransTables  = 1 << 21
	modeStrictAllTables    = 1 << 22
	modePadChar            = 1 << 31
	modeEmptyStringIsNull  = 1 << 32 // in MariaDB only
)

// SQLMode returns the bits of the modes that matter here, from the value of @@sql_mode.
func SQLMode(names string) (modes uint64) {
	for name := range strings.SplitSeq(names, ",") {
		modes |= map[string]uint64{
			"REAL_AS_FLOAT": modeRealAsFloat, "ANSI_QUOTES": modeANSIQuotes, "NO_BACKSLASH_ESCAPES": modeNoBackslashEscapes,
			"STRICT_TRANS_TABLES": modeStrictTransTables, "STRICT_ALL_TABLES": modeStrictAllTables, "PAD_CHAR_TO_FULL_LENGTH": modePadChar,
			"ORACLE": modeOracle, "MAXDB": modeMaxDB, "EMPTY_STRING_IS_NULL": modeEmptyStringIsNull,
		}[name]
	}
	return modes
}

func (s Session) has(modes uint64) bool { return s.SQLMode&modes != 0 }

func (s Session) reaches(version int) bool { return s.ServerVersion == 0 || s.ServerVersion >= version }

func (s Session) mysqlSince(version int) bool { return !s.MariaDB && s.reaches(version) }

// strict reports whether a value that does not fit fails the statement.
func (s Session) strict(engine string) bool {
	return s.has(modeStrictAllTables) || s.has(modeStrictTransTables) && engine == innoDB
}

func (s Session) fold(name string) string {
	if s.LowerCaseNames {
		return strings.ToLower(name)
	}
	return name
}
