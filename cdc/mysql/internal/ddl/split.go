package ddl

import (
	"errors"
	"strings"
)

// Part is one statement of a script.
type Part struct {
	Text string
	// Line is where it starts, from 1.
	Line int
	// Database is the default database that it runs under.
	Database string
}

// Split cuts a script into statements as the mysql client does, following its USE and DELIMITER lines.
func Split(script string, s Session) ([]Part, error) {
	var parts []Part
	l, delimiter := lexer{session: s, rest: script}, ";"
	line, counted := 1, 0
	for l.skipBlanks() {
		if l.rest == "" {
			return parts, nil
		}
		start := len(script) - len(l.rest)
		line, counted = line+strings.Count(script[counted:start], "\n"), start
		ahead := l
		first := ahead.next()
		if first.is("DELIMITER") {
			argument, rest, _ := strings.Cut(ahead.rest, "\n")
			if delimiter, l.rest = strings.TrimSpace(argument), rest; delimiter == "" {
				return nil, errors.New("a DELIMITER line names none")
			}
			continue
		}
		if !l.skipTo(delimiter) {
			return nil, errUnfinishedScript
		}
		if text := strings.TrimSpace(script[start : len(script)-len(l.rest)]); first.is("USE") {
			s.Database = ahead.next().text
		} else if text != "" {
			parts = append(parts, Part{text, line, s.Database})
		}
		l.rest = strings.TrimPrefix(l.rest, delimiter)
	}
	return nil, errUnfinishedScript
}

var errUnfinishedScript = errors.New("a quote or a comment is never closed")

// skipTo stops before the next delimiter outside quotes and comments, or at the end.
func (l *lexer) skipTo(delimiter string) bool {
	for l.skipBlanks() {
		before := l.rest
		if before == "" || strings.HasPrefix(before, delimiter) {
			return true
		}
		t := l.next()
		if t.kind == tokenBroken {
			return false
		}
		// A delimiter such as $$ is made of the bytes of a word.
		if i := strings.Index(t.text, delimiter); t.kind == tokenWord && i > 0 {
			l.rest = before[i:]
		}
	}
	return false
}
