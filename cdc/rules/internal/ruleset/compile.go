// Package ruleset answers what a pipeline's rules say about a table or a column, by name alone.
package ruleset

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
)

// A short key could be guessed from its fingerprint, or from one known value.
const minMaskKeyBytes = 16

// Spec is a rule as it is written.
type Spec struct {
	Match          string
	Columns        []string
	ExcludeColumns []string
	Mask           map[string]string
	Into           string
	Mode           string
	OnSchemaChange string
}

// Set is a pipeline's rules. It does not change.
type Set struct {
	rules []*rule
	// MaskKey is secret. Its Fingerprint is not.
	MaskKey     []byte
	Fingerprint string
}

type rule struct {
	match                        pattern.Pattern
	kept, excluded, null, hashed []pattern.Column
	into                         cdc.TableName
	merges                       bool
	mode                         Mode
	policy                       Policy
}

// Compile checks rules. Its errors are a [cdc.Problem].
func Compile(specs []Spec, maskKey string) (*Set, error) {
	if maskKey != "" && len(maskKey) < minMaskKeyBytes {
		return nil, refuse(fmt.Sprintf("mask_key is shorter than %d bytes", minMaskKeyBytes), "use a random one, such as the output of openssl rand -hex 32")
	}
	mac := hmac.New(sha256.New, []byte(maskKey))
	mac.Write([]byte("weir mask key fingerprint"))
	set := &Set{MaskKey: []byte(maskKey), Fingerprint: hex.EncodeToString(mac.Sum(nil)[:8])}
	for i, spec := range specs {
		r, problem := compileRule(spec)
		if problem == nil && len(r.hashed) > 0 && maskKey == "" {
			problem = refuse("a hash mask needs mask_key", "add mask_key: ${MASK_KEY} to the pipeline")
		}
		if problem != nil {
			problem.Cause = fmt.Sprintf("rule %d of tables: %s", i+1, problem.Cause)
			return nil, problem
		}
		set.rules = append(set.rules, r)
	}
	set.findMerges()
	if err := set.checkCollisions(); err != nil {
		return nil, err
	}
	return set, nil
}

func refuse(cause, remedy string) *cdc.Problem {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}

func compileRule(spec Spec) (*rule, *cdc.Problem) {
	match, err := pattern.Compile([]string{spec.Match})
	if err != nil {
		return nil, refuse(fmt.Sprintf("match is %q, which is not a pattern of tables that can be mirrored", spec.Match),
			"write database.table, such as shop.orders or shop.*, with backticks around a name that holds a dot")
	}
	r := &rule{match: match[0], mode: Mode(spec.Mode), policy: Policy(spec.OnSchemaChange)}
	if !slices.Contains([]Mode{"", Mirror, SoftDelete, History}, r.mode) {
		return nil, refuse(fmt.Sprintf("mode %q is unknown", spec.Mode), "write mirror, soft-delete or history")
	}
	if !slices.Contains([]Policy{"", Evolve, Review, Ignore}, r.policy) {
		return nil, refuse(fmt.Sprintf("on_schema_change %q is unknown", spec.OnSchemaChange), "write evolve, review or ignore")
	}
	if problem := r.compileInto(spec.Into); problem != nil {
		return nil, problem
	}
	return r, r.compileColumns(spec)
}

func (r *rule) compileInto(text string) *cdc.Problem {
	if text == "" {
		return nil
	}
	into, err := cdc.ParseTableName(text)
	if err != nil || !pattern.Literal(into.Namespace) || into.Name != sameName && !pattern.Literal(into.Name) {
		return refuse(fmt.Sprintf("into is %q, which is not a table's name", text), "write namespace.table, or namespace.* to keep each table's name")
	}
	if pattern.Reserved(into.Namespace) {
		return refuse(fmt.Sprintf("into names the reserved namespace %s", into.Namespace), "choose another")
	}
	r.into = into
	return nil
}

func (r *rule) compileColumns(spec Spec) *cdc.Problem {
	masked := slices.Sorted(maps.Keys(spec.Mask))
	for _, name := range slices.Concat(spec.Columns, spec.ExcludeColumns, masked) {
		if name == "" || strings.HasPrefix(strings.ToLower(name), cdc.ReservedPrefix) {
			return refuse(fmt.Sprintf("%q is not the name of a source's column", name), "remove it; Weir's own columns follow the column that they describe")
		}
	}
	if spec.Columns != nil && len(spec.Columns) == 0 {
		return refuse("columns is empty", "list the columns to keep, or delete the key to keep all")
	}
	for _, name := range spec.Columns {
		r.kept = append(r.kept, pattern.CompileColumn(name))
	}
	for _, name := range spec.ExcludeColumns {
		r.excluded = append(r.excluded, pattern.CompileColumn(name))
	}
	for _, name := range masked {
		switch spec.Mask[name] {
		case "hash":
			r.hashed = append(r.hashed, pattern.CompileColumn(name))
		case "null":
			r.null = append(r.null, pattern.CompileColumn(name))
		default:
			return refuse(fmt.Sprintf("the mask of %s is unknown", name), `write hash or "null"`)
		}
	}
	return nil
}
