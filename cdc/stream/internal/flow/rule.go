package flow

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// rule is a compiled [Stream], with its defaults filled in. It does not change.
type rule struct {
	Stream
	match *regexp.Regexp
	into  template
	// fields are those that name a table.
	fields     []shape.Path
	options    *shape.Options
	similarity float64
	// fingerprint stands for all but Match.
	fingerprint string
}

func (s Stream) compile() (_ *rule, err error) {
	r := &rule{Stream: s}
	if r.similarity, err = s.check(); err != nil {
		return nil, err
	}
	if r.options, err = s.options(); err != nil {
		return nil, err
	}
	if r.into, err = parseTemplate(s.Into); err != nil {
		return nil, s.refuse("write it as in shop.orders or events.{type}", "into is %q: %v", s.Into, err)
	}
	// What the options say of each other shows on a table without records.
	if _, err := shape.New(cdc.TableName{Namespace: "the streams", Name: cmp.Or(s.Match, "*")}, s.Key, false, r.options, func(string) cdc.Cover { return cdc.Shown }); err != nil {
		return nil, err
	}
	glob := regexp.QuoteMeta(strings.ToValidUTF8(cmp.Or(s.Match, "*"), "?"))
	r.match = regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(glob) + "$")
	if r.fields = r.into.fields(); r.MaxTables == 0 {
		if r.MaxTables = 1000; len(r.fields) > 0 {
			r.MaxTables = 100
		}
	}
	r.DriftEndsAfter = cmp.Or(r.DriftEndsAfter, 15*time.Minute)
	s.Match = ""
	r.fingerprint = digestOf(s)
	return r, nil
}

func digestOf(plain any) string {
	encoded, _ := json.Marshal(plain) // Strings and numbers always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:4])
}

// ruleOf returns the first rule that matches a stream. The last one matches any.
func ruleOf(rules []*rule, stream string) *rule {
	return rules[slices.IndexFunc(rules, func(r *rule) bool { return r.match.MatchString(stream) })]
}
