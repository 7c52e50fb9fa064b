package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/weir/weir/cdc"
)

type tableChange struct {
	Identifier   identifier          `json:"identifier"`
	Requirements []table.Requirement `json:"requirements"`
	Updates      []table.Update      `json:"updates"`
}

func (r *rest) commit(ctx context.Context, commits []Commit) (_ []*Table, err error) {
	changes, expected := make([]tableChange, len(commits)), make([]table.Metadata, len(commits))
	for i, commit := range commits {
		if len(commits) > 1 && commit.Base.Location == "" {
			// A transaction cannot create a table, so that is there first, empty.
			created, err := r.commit(ctx, []Commit{{Base: commit.Base}})
			if err != nil {
				return nil, err
			}
			commit.Base = created[0]
		}
		if changes[i], expected[i], err = describe(commit); err != nil {
			return nil, err
		}
	}
	var reply tableReply
	message := request{method: http.MethodPost, url: r.tableURL(commits[0].Base.Name), body: changes[0], reply: &reply}
	if len(commits) > 1 {
		message = request{method: http.MethodPost, url: r.root + "/transactions/commit", body: map[string]any{"table-changes": changes}}
	}
	err = r.send(ctx, "commit", namesOf(commits), message)
	if status := statusOf(err); status == http.StatusConflict || status == http.StatusNotFound {
		reply, err = r.lookFor(ctx, commits, expected[0])
	}
	if err != nil {
		return nil, err
	}
	next := make([]*Table, len(commits))
	for i, commit := range commits {
		if len(commits) > 1 {
			if reply, err = r.fetch(ctx, commit.Base.Name, false); err != nil {
				return nil, err
			}
		}
		if next[i], err = r.outcome(commit.Base.Name, expected[i], reply); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// lookFor returns ErrConflict unless the first table has the snapshot of a commit that was refused.
// A gateway that repeats a request makes it conflict with itself, and its files must then stay.
func (r *rest) lookFor(ctx context.Context, commits []Commit, expected table.Metadata) (tableReply, error) {
	conflict := fmt.Errorf("%w: %s", ErrConflict, namesOf(commits))
	base, added := commits[0].Base, int64(0)
	for _, head := range heads(expected) {
		if base.Metadata.SnapshotByID(head) == nil {
			added = head
		}
	}
	if added == 0 {
		return tableReply{}, conflict
	}
	reply, err := r.fetch(ctx, base.Name, false)
	if errors.Is(err, ErrNoTable) {
		return reply, conflict
	} else if err != nil {
		return reply, err
	}
	now, err := r.parse(base.Name, reply)
	if err == nil && now.Metadata.SnapshotByID(added) == nil {
		err = conflict
	}
	return reply, err
}

// describe returns a commit as it is sent, and the metadata that it should lead to.
func describe(commit Commit) (tableChange, table.Metadata, error) {
	name, base, updates := commit.Base.Name, commit.Base.Metadata, commit.Updates
	if base.CurrentSchema().NumFields() == 0 {
		// The draft's empty schema stays, since older catalogs cannot remove one.
		updates = slices.DeleteFunc(slices.Clone(updates), func(u table.Update) bool { return u.Action() == table.UpdateRemoveSchemas })
	}
	expected, err := table.UpdateTableMetadata(base, updates, commit.Base.Location)
	if err != nil {
		return tableChange{}, nil, fmt.Errorf("updating the metadata of %s: %w", name, err)
	}
	change := tableChange{Identifier: identifier{[]string{name.Namespace}, name.Name}, Updates: append([]table.Update{}, updates...)}
	if commit.Base.Location == "" {
		change.Requirements, change.Updates = []table.Requirement{table.AssertCreate()}, append(creation(base), updates...)
		return change, expected, nil
	}
	change.Requirements = []table.Requirement{
		table.AssertTableUUID(base.TableUUID()), table.AssertCurrentSchemaID(base.CurrentSchema().ID), table.AssertLastAssignedFieldID(base.LastColumnID()),
		table.AssertDefaultSpecID(base.DefaultPartitionSpec()), table.AssertDefaultSortOrderID(base.SortOrder().OrderID()),
	}
	before, asserted := heads(base), heads(expected)
	maps.Copy(asserted, before)
	asserted[table.MainBranch] = 0
	for _, ref := range slices.Sorted(maps.Keys(asserted)) {
		var id *int64
		if head, exists := before[ref]; exists {
			id = &head
		}
		change.Requirements = append(change.Requirements, table.AssertRefSnapshotID(ref, id))
	}
	return change, expected, nil
}

func heads(metadata table.Metadata) map[string]int64 {
	ids := map[string]int64{}
	for name, ref := range metadata.Refs() {
		ids[name] = ref.SnapshotID
	}
	return ids
}

// outcome returns the version that a commit made. The reply may already show somebody
// else's next commit, and whoever built on that would have escaped their fence.
func (r *rest) outcome(name cdc.TableName, expected table.Metadata, reply tableReply) (*Table, error) {
	next, err := r.parse(name, reply)
	if err != nil {
		return nil, err
	}
	if next.Location == "" || !maps.Equal(heads(next.Metadata), heads(expected)) {
		return &Table{name, expected, reply.Location + "#superseded"}, nil
	}
	if !slices.ContainsFunc(next.Metadata.Schemas(), expected.CurrentSchema().Equals) {
		return nil, r.client.problem(fmt.Sprintf("changed the columns or field ids of %s, so that its files cannot be read", name), "drop that table, and use another catalog", ErrUnfit)
	}
	return r.remember(next), nil
}

func unfit(err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return &cdc.Problem{Cause: problem.Cause, Remedy: "give the table a name that the catalog takes, or leave it out of `tables`", Err: ErrUnfit}
	}
	return err
}
