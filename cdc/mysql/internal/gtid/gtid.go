// Package gtid holds the transaction ids of MySQL and of MariaDB, and sets of them.
package gtid

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

// ID names one transaction. The zero value is an anonymous one.
type ID struct {
	Stream
	Number uint64
}

// Stream is what the ids of one writer share.
type Stream struct {
	UUID uuid.UUID
	Tag  string
	// MariaDB's ids have a Domain and a Server instead.
	MariaDB        bool
	Domain, Server uint32
}

// Prefix is an id's text before its number.
func (s Stream) Prefix() string {
	switch {
	case s.MariaDB:
		return fmt.Sprintf("%d-%d-", s.Domain, s.Server)
	case s.Tag != "":
		return s.UUID.String() + ":" + s.Tag + ":"
	}
	return s.UUID.String() + ":"
}

func (id ID) String() string { return id.Prefix() + strconv.FormatUint(id.Number, 10) }

// Set is a set of transactions. MariaDB's holds the last of each domain, which
// stands for all before it. The zero value is empty.
type Set struct {
	intervals mysql.MysqlGTIDSet
	domains   map[uint32]ID
	// Consecutive ids are gathered in a run, since the library sorts on every addition.
	run      ID
	runFirst uint64
}

var (
	mariaDBID    = regexp.MustCompile(`^(\d+)-(\d+)-(\d+)$`)
	errMalformed = errors.New("it is not a GTID set such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-57, or MariaDB's 0-1-57")
)

// Parse reads a set as either server prints it.
func Parse(text string) (*Set, error) {
	text = strings.Join(strings.Fields(text), "")
	if text == "" {
		return &Set{}, nil
	}
	if strings.Contains(text, ":") {
		parsed, err := mysql.ParseMysqlGTIDSet(text)
		intervals, ok := parsed.(*mysql.MysqlGTIDSet)
		if err != nil || !ok || intervals.IsEmpty() {
			return nil, errMalformed
		}
		return &Set{intervals: *intervals}, nil
	}
	set := &Set{}
	for part := range strings.SplitSeq(text, ",") {
		match := mariaDBID.FindStringSubmatch(part)
		if match == nil {
			return nil, errMalformed
		}
		domain, err1 := strconv.ParseUint(match[1], 10, 32)
		server, err2 := strconv.ParseUint(match[2], 10, 32)
		number, err3 := strconv.ParseUint(match[3], 10, 64)
		if errors.Join(err1, err2, err3) != nil {
			return nil, errMalformed
		}
		set.Add(ID{Stream{MariaDB: true, Domain: uint32(domain), Server: uint32(server)}, number})
	}
	return set, nil
}

// Covers reports whether one set, as text, holds all of another.
func Covers(set, other string) (bool, error) {
	have, err := Parse(set)
	if err != nil {
		return false, err
	}
	want, err := Parse(other)
	return err == nil && have.Contains(want), err
}

// Add adds a transaction.
func (s *Set) Add(id ID) {
	switch {
	case id.MariaDB:
		if s.domains == nil {
			s.domains = map[uint32]ID{}
		}
		s.domains[id.Domain] = id
	case s.runFirst != 0 && id.Number == s.run.Number+1 && id.Stream == s.run.Stream:
		s.run.Number++
	default:
		s.endRun()
		s.run, s.runFirst = id, id.Number
	}
}

func (s *Set) endRun() {
	if s.runFirst == 0 {
		return
	}
	if s.intervals == nil {
		s.intervals = mysql.NewMysqlGTIDSet()
	}
	if s.intervals[s.run.UUID] == nil {
		s.intervals[s.run.UUID] = map[mysql.Tag]mysql.IntervalSlice{}
	}
	byTag, tag := s.intervals[s.run.UUID], mysql.NewTag(s.run.Tag)
	byTag[tag] = append(byTag[tag], mysql.Interval{Start: int64(s.runFirst), Stop: int64(s.run.Number) + 1}).Normalize()
	s.runFirst = 0
}

// Contains reports whether s holds all of other.
func (s *Set) Contains(other *Set) bool {
	s.endRun()
	other.endRun()
	for domain, id := range other.domains {
		have := s.domains[domain]
		if have.Number < id.Number || have.Number == id.Number && have != id {
			return false
		}
	}
	return s.intervals.Contain(&other.intervals)
}

// Encode returns a MySQL set as a dump request carries it.
func (s *Set) Encode() []byte {
	s.endRun()
	return s.intervals.Encode()
}

func (s *Set) String() string {
	if s.endRun(); len(s.domains) == 0 {
		return s.intervals.String()
	}
	var ids []string
	for _, domain := range slices.Sorted(maps.Keys(s.domains)) {
		ids = append(ids, s.domains[domain].String())
	}
	return strings.Join(ids, ",")
}
