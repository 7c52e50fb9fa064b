package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lake/internal/store"
)

// registry maps each table to its current metadata file.
type registry interface {
	names(ctx context.Context) ([]cdc.TableName, error)
	locate(ctx context.Context, name cdc.TableName) (location string, err error)
	// swap makes all the moves, or none and returns ErrConflict. Every guarantee of Weir rests on this.
	swap(ctx context.Context, moves []move) error
	forget(ctx context.Context, name cdc.TableName) error
	atomic() bool
	close() error
}

// move points a table at next if it points at previous, or, when that is empty, if it does not exist.
type move struct {
	previous string
	next     *Table
}

// pointers is the backend of catalogs whose clients write the metadata files.
type pointers struct {
	registry
	versions
	files *store.Store
}

func (p *pointers) list(ctx context.Context) (names []cdc.TableName, err error) {
	err = call(ctx, p.files, "list", "", func(ctx context.Context) (err error) {
		names, err = p.names(ctx)
		return err
	})
	return names, err
}

func (p *pointers) load(ctx context.Context, name cdc.TableName) (*Table, error) {
	var location string
	err := call(ctx, p.files, "load", name.String(), func(ctx context.Context) (err error) {
		location, err = p.locate(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	if known := p.recall(name, location); known != nil {
		return known, nil
	}
	content, err := p.files.ReadFile(location)
	if err != nil {
		return nil, store.Damaged(location, err)
	}
	metadata, err := table.ParseMetadataBytes(content)
	if err != nil {
		return nil, store.Unreadable(location, err)
	}
	return p.remember(&Table{name, metadata, location}), nil
}

func (*pointers) place(_ context.Context, draft *Table) (*Table, error) { return draft, nil }

func (p *pointers) drop(ctx context.Context, name cdc.TableName) error {
	return call(ctx, p.files, "drop", name.String(), func(ctx context.Context) error { return p.forget(ctx, name) })
}

func (p *pointers) commit(ctx context.Context, commits []Commit) ([]*Table, error) {
	next, moves := make([]*Table, len(commits)), make([]move, len(commits))
	for i, commit := range commits {
		var err error
		if next[i], err = p.writeMetadata(commit.Base, commit.Updates); err != nil {
			return nil, err
		}
		moves[i] = move{commit.Base.Location, next[i]}
	}
	err := call(ctx, p.files, "commit", namesOf(commits), func(ctx context.Context) error { return p.swap(ctx, moves) })
	for i, commit := range commits {
		if err == nil {
			p.removeForgotten(commit.Base.Metadata, p.remember(next[i]).Metadata)
		} else if errors.Is(err, ErrConflict) {
			_ = p.files.Remove(next[i].Location) // A file left behind only takes room.
		}
	}
	if err != nil {
		return nil, err
	}
	return next, nil
}

func namesOf(commits []Commit) string {
	names := make([]string, len(commits))
	for i, commit := range commits {
		names[i] = commit.Base.Name.String()
	}
	return strings.Join(names, ",")
}

// collision says that a catalog which ignores case has given a name's place to another.
func collision(kind Kind, wanted, holder cdc.TableName) error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("%s and %s are one table to the %s catalog, which ignores case", holder, wanted, kind),
		Remedy: "give one of them another name in the lake, or leave it out of `tables`", Err: ErrUnfit,
	}
}

func (p *pointers) writeMetadata(base *Table, updates []table.Update) (*Table, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.Location)
	if err != nil {
		return nil, fmt.Errorf("updating the metadata of %s: %w", base.Name, err)
	}
	content, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	location := fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", metadata.Location(), nextVersion(base.Location), uuid.New())
	return &Table{base.Name, metadata, location}, p.files.WriteFile(location, content)
}

func nextVersion(location string) int {
	prefix, _, _ := strings.Cut(path.Base(location), "-")
	version, err := strconv.Atoi(prefix)
	if err != nil {
		return 0
	}
	return version + 1
}

// removeForgotten deletes the metadata files that a commit dropped from the table's metadata log.
func (p *pointers) removeForgotten(before, after table.Metadata) {
	if !after.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	kept := map[string]bool{}
	for entry := range after.PreviousFiles() {
		kept[entry.MetadataFile] = true
	}
	for entry := range before.PreviousFiles() {
		if !kept[entry.MetadataFile] && strings.HasPrefix(entry.MetadataFile, after.Location()+"/") {
			_ = p.files.Remove(entry.MetadataFile) // A file left behind only takes room.
		}
	}
}
