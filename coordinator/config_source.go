package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// The kinds of source are named by their keys. Servers and binlog files count as MySQL.
const (
	mysqlKind = "mysql"
	kafkaKind = "kafka"
	pushKind  = "push"
)

// Source is a pipeline's `source`. One of its halves is zero.
type Source struct {
	MySQL  mysql.Config  `yaml:",inline"`
	Stream stream.Config `yaml:",inline"`
}

// kindOf goes by a pipeline's keys, which are known also where its source is not loaded.
func kindOf(pipeline any) string {
	keys, _ := pipeline.(map[string]any)
	if keys["sources"] != nil {
		return severalKind
	}
	source, _ := keys["source"].(map[string]any)
	for _, kind := range []string{kafkaKind, "files", "poll", pushKind} {
		if source[kind] != nil {
			return kind
		}
	}
	return mysqlKind
}

func (p Pipeline) kind() string { return kindOf(p.written.Written) }

// isStream reports whether no source is a database.
func (p Pipeline) isStream() bool { return len(p.partsOf(mysqlKind)) == 0 }

// hasStream reports whether any source is not one.
func (p Pipeline) hasStream() bool { return slices.ContainsFunc(p.parts(), Pipeline.isStream) }

// liveParts returns the sources that are servers, which can be asked for their tables.
func (p Pipeline) liveParts() []Pipeline {
	return slices.DeleteFunc(p.partsOf(mysqlKind), func(part Pipeline) bool { return !part.Source.MySQL.Live() })
}

func (p Pipeline) live() bool { return len(p.liveParts()) > 0 }

// sourceSchemas asks them.
func (p Pipeline) sourceSchemas(ctx context.Context) (map[cdc.TableName]*cdc.Schema, error) {
	all := map[cdc.TableName]*cdc.Schema{}
	for _, part := range p.liveParts() {
		schemas, err := mysql.Schemas(ctx, part.Source.MySQL)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, schemas)
	}
	return all, nil
}

// needMySQL refuses, for a stream, what only a database can do.
func (c *Config) needMySQL(pipeline, lacks, remedy string) error {
	for _, p := range c.Pipelines {
		if p.Name == pipeline && p.isStream() {
			return &cdc.Problem{Cause: fmt.Sprintf("pipeline %s reads a stream (%s), which has %s", p.Name, p.kind(), lacks), Remedy: remedy, Permanent: true}
		}
	}
	return nil
}

// mayFollow keeps a pipeline to its kind of source, since no other could go on from its position.
func mayFollow(running, next json.RawMessage) error {
	was, _ := writtenIn(running)
	will, _ := writtenIn(next)
	if was == nil || will == nil {
		return nil // A spec that cannot be read is refused where it is built.
	}
	if (kindOf(was) == severalKind) != (kindOf(will) == severalKind) {
		return &cdc.Problem{Cause: "a pipeline cannot change between `source` and `sources`", Remedy: "give the new version another name, and tables of its own", Permanent: true}
	}
	before, after := sourcesIn(was), sourcesIn(will)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		switch from, to := kindOf(before[name]), kindOf(after[name]); {
		case after[name] == nil || from == to:
		case name == "":
			return &cdc.Problem{Cause: fmt.Sprintf("the pipeline's source is %s, and cannot become %s", from, to), Remedy: "give the new source a pipeline of another name", Permanent: true}
		default:
			return &cdc.Problem{Cause: fmt.Sprintf("source %s is %s, and cannot become %s", name, from, to), Remedy: "give the new source another name", Permanent: true}
		}
	}
	return nil
}

func (l loader) settleSource(pipeline *Pipeline, written strictyaml.Value) error {
	source, _ := written.Written.(map[string]any)
	if source == nil {
		return written.Refuse("the pipeline has no source", `add "source:", with mysql and tables, or kafka, indented under it`)
	}
	streamKeys := strictyaml.Keys(reflect.TypeFor[stream.Config]())
	for _, key := range slices.Sorted(maps.Keys(source)) {
		switch ofStream := slices.Contains(streamKeys, key); {
		case ofStream && !pipeline.isStream():
			return written.Field(key).Refuse(key+" is for a stream, and this source is not one", "remove it, or add one of kafka, files, poll and push")
		case !ofStream && pipeline.isStream():
			return written.Field(key).Refuse(key+" is for MySQL, and this source is "+pipeline.kind(), "remove it; `streams` says which table a stream goes to, and MySQL can be another of `sources`")
		}
	}
	if !pipeline.isStream() {
		return l.settleMySQL(&pipeline.Source.MySQL, written)
	}
	return l.settleStream(&pipeline.Source.Stream, written)
}

// checkConcealedPaths refuses a path in a stream's rule, which would conceal nothing. None of its columns has a dot.
func (p Pipeline) checkConcealedPaths(tables strictyaml.Value) error {
	for i, rule := range p.Tables {
		for _, name := range slices.Concat(rule.ExcludeColumns, slices.Sorted(maps.Keys(rule.Mask))) {
			if p.hasStream() && (strings.Contains(name, ".") || strings.Contains(name, "[]")) {
				return tables.Item(i).Refuse(name+" is a path, and only a whole column can be excluded or masked",
					"name the top-level field that holds it; a field with a dot in its own name has _ there as a column")
			}
		}
	}
	return nil
}

// checkPolledCursor refuses to conceal a field whose values the pipeline's position has to keep.
func (p Pipeline) checkPolledCursor(tables strictyaml.Value) error {
	for _, part := range p.parts() {
		poll := part.Source.Stream.Poll
		if poll == nil || poll.Cursor == nil {
			continue
		}
		if field, _, _ := strings.Cut(poll.Cursor.Field, "."); p.keylessRules().Conceals(field) {
			return tables.Refuse("the rules conceal "+field+", but its values would be stored as the poll's cursor", "keep that column, and drop it with a step if the table should not show it")
		}
	}
	return nil
}

func (l loader) settleStream(source *stream.Config, written strictyaml.Value) (err error) {
	for _, path := range source.Paths() {
		if *path, err = absolutePath(l.folder, *path); err != nil {
			return refuse(written, err)
		}
	}
	if err := source.Validate(); err != nil {
		return refuse(written, err)
	}
	return l.settleFiles(source, written)
}

func (l loader) settleMySQL(source *mysql.Config, written strictyaml.Value) (err error) {
	for i, pattern := range source.BinlogFiles {
		if source.BinlogFiles[i], err = absolutePath(quoteGlob(l.folder), pattern); err != nil {
			return refuse(written.Field("binlog_files").Item(i), err)
		}
	}
	if err := l.settleLogin(&source.URL, &source.PasswordFile, written); err != nil {
		return err
	}
	for i := range source.Servers {
		if err := l.settleLogin(&source.Servers[i].URL, &source.Servers[i].PasswordFile, written.Field("servers").Item(i)); err != nil {
			return err
		}
	}
	if err := source.Validate(); err != nil {
		return refuse(written, err)
	}
	return nil
}

func (l loader) settleLogin(url, passwordFile *string, written strictyaml.Value) (err error) {
	if *passwordFile != "" {
		if *passwordFile, err = absolutePath(l.folder, *passwordFile); err != nil {
			return refuse(written.Field("password_file"), err)
		}
	}
	if *url, err = withAbsoluteCA(l.folder, *url); err != nil {
		return refuse(written.Field("mysql"), err)
	}
	return nil
}
