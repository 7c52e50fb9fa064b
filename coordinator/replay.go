package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/dryrun"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// ReplayOptions says what [ReplayTable] does.
type ReplayOptions struct {
	// Pipeline may be empty if the file has only one.
	Pipeline string
	// Table is named as it is before the steps, or by a table that they route it to.
	Table cdc.TableName
	// From and To are a checkpoint's number, an RFC 3339 time or a savepoint's name.
	// They default to the journal's start and the head.
	From, To string
	// Version defaults to [InFile].
	Version string
	Into    cdc.TableName
}

// Replayed is what [ReplayTable] did.
type Replayed = dryrun.Replay

// ReplayTable passes a stretch of a table's journal through a version's steps, into scratch tables
// that no pipeline owns. It needs neither a node nor the source.
func ReplayTable(ctx context.Context, config *Config, options ReplayOptions) (done Replayed, err error) {
	r, err := openRecord(ctx, config, options.Pipeline)
	if err != nil {
		return done, err
	}
	defer r.close()
	version, err := r.steps(cmp.Or(options.Version, InFile))
	if err != nil {
		return done, err
	}
	rebuild, err := version.rebuildAt(r.lake, r.log.Head())
	if err != nil {
		return done, err
	}
	from, to, err := r.stretch(ctx, options.From, options.To)
	if err != nil {
		return done, err
	}
	if err := r.checkUnshared(ctx, from, to); err != nil {
		return done, err
	}
	now, known := inputOf(rebuild, options.Table)
	if done.Extent, err = dryrun.Survey(ctx, r.log, now.Name, now.Into, from, to); err != nil {
		return done, err
	}
	if done.Schema == nil && now.Schema == nil {
		return done, &cdc.Problem{Cause: fmt.Sprintf("the journal has nothing of %s", options.Table), Remedy: nearestOr(options.Table.String(), known, "`weir run` has not found any table yet"), Permanent: true}
	}
	if err := r.checkConcealed(ctx, now.Name, version, to); err != nil {
		return done, err
	}
	made, err := dryrun.Start(rebuild, now.Name, cmp.Or(done.Schema, now.Schema))
	if err != nil && now.Schema != nil {
		// The steps may be written for columns that the table has got since.
		made, err = dryrun.Start(rebuild, now.Name, now.Schema)
	}
	if err != nil {
		return done, err
	}
	done.Version, done.Tables = versionOf(version.spec), scratchTables(options.Into, made.Into)
	if err := r.checkScratch(ctx, done.Tables, rebuild); err != nil {
		return done, err
	}
	err = done.Run(ctx, r.lake, r.log, rebuild, made)
	return done, err
}

// checkConcealed refuses a stretch whose events hold values that a version, or the running one, conceals.
// Its end decides, since a replay reads the columns of that time, and a column whose mask changes is a new one.
func (r *record) checkConcealed(ctx context.Context, table cdc.TableName, version Pipeline, last uint64) error {
	running, err := r.steps("")
	if err != nil {
		return err
	}
	at, err := r.log.At(ctx, last)
	if err != nil {
		return err
	}
	exposed, err := exposedAt(r.lake, at, version, running)
	if err != nil || !slices.Contains(exposed, table) {
		return err
	}
	return &cdc.Problem{
		Cause:  fmt.Sprintf("up to checkpoint %d, the journal of %s holds values that its rules conceal", last, table),
		Remedy: "replay a stretch that ends after those rules have had the table read again", Permanent: true,
	}
}

// inputOf returns the table of a name, or else the one that is routed to it, or else just the name. It also lists all.
func inputOf(rebuild *transform.Rebuild, name cdc.TableName) (found transform.Table, known []string) {
	found.Name = name
	for _, table := range rebuild.Tables() {
		if known = append(known, table.Name.String()); table.Name == name || found.Schema == nil && slices.Contains(table.Into, name) {
			found = table
		}
	}
	return found, known
}

// stretch returns the first and the last checkpoint.
func (r *record) stretch(ctx context.Context, fromText, toText string) (from, to uint64, err error) {
	head := r.log.Head()
	oldest := max(head.Kept.Journal, 1)
	if from, to = oldest, head.Number; fromText != "" {
		from, err = r.checkpointOf(ctx, fromText, true)
	}
	if err == nil && toText != "" {
		to, err = r.checkpointOf(ctx, toText, false)
	}
	problem := &cdc.Problem{Remedy: fmt.Sprintf("the journal runs from checkpoint %d to %d", oldest, head.Number), Permanent: true}
	switch {
	case err != nil:
		return 0, 0, err
	case from < oldest:
		problem.Cause = fmt.Sprintf("the journal does not go back to checkpoint %d", from)
	case to > head.Number:
		problem.Cause = fmt.Sprintf("there is no checkpoint %d yet", to)
	case from > to:
		problem.Cause = fmt.Sprintf("the stretch is empty: it would start at checkpoint %d and end at %d", from, to)
	default:
		return from, to, nil
	}
	return 0, 0, problem
}

// checkpointOf returns the checkpoint that starts a stretch at a point, or else the one that ends it there.
func (r *record) checkpointOf(ctx context.Context, point string, starts bool) (uint64, error) {
	if saved, found := r.register.Savepoint(point); found && starts {
		return saved.Checkpoint + 1, nil
	} else if found {
		return saved.Checkpoint, nil
	}
	if number, err := strconv.ParseUint(point, 10, 64); err == nil {
		return number, nil
	}
	moment, err := time.Parse(time.RFC3339, point)
	if err != nil {
		return 0, &cdc.Problem{
			Cause:  fmt.Sprintf("%q is no checkpoint, time or savepoint", point),
			Remedy: "give a number, a time like 2024-12-31T23:59:59Z, or a name from `weir savepoint list`", Permanent: true,
		}
	}
	if starts {
		return firstSince(ctx, r.log, moment)
	}
	after, err := firstSince(ctx, r.log, moment.Add(time.Nanosecond))
	return after - 1, err
}

// scratchTables adds to a name that of each of several destinations, and its namespace if it takes that to tell them apart.
func scratchTables(into cdc.TableName, destinations []cdc.TableName) []dryrun.Scratch {
	names := map[string]bool{}
	for _, destination := range destinations {
		names[destination.Name] = true
	}
	tables := make([]dryrun.Scratch, len(destinations))
	for i, destination := range destinations {
		if tables[i] = (dryrun.Scratch{Name: into, For: destination}); len(names) < len(destinations) {
			tables[i].Name.Name += "_" + destination.Namespace
		}
		if len(destinations) > 1 {
			tables[i].Name.Name += "_" + destination.Name
		}
	}
	return tables
}

// checkScratch refuses every name that somebody else has or is about to have.
func (r *record) checkScratch(ctx context.Context, tables []dryrun.Scratch, rebuild *transform.Rebuild) error {
	followers := map[cdc.TableName]string{}
	for _, table := range rebuild.Tables() {
		for _, name := range append(slices.Clone(table.Into), table.Name) {
			followers[name] = r.inFile.Name
		}
	}
	for _, pipeline := range r.config.Pipelines {
		status, err := worker.Observe(ctx, r.lake, pipeline.Name)
		if err != nil {
			return inPipeline(pipeline.Name, err)
		}
		for _, table := range status.Tables {
			followers[table.Name] = pipeline.Name
		}
	}
	for i, table := range tables {
		owner, err := r.lake.Owner(ctx, table.Name)
		var cause string
		switch {
		case table.Name.Namespace == lineage.Namespace:
			cause = "the namespace weir is for Weir's own tables"
		case followers[table.Name] != "":
			cause = fmt.Sprintf("pipeline %s follows %s", followers[table.Name], table.Name)
		case slices.ContainsFunc(tables[:i], func(other dryrun.Scratch) bool { return other.Name == table.Name }):
			return &cdc.Problem{Cause: fmt.Sprintf("two destinations would both be replayed into %s", table.Name), Remedy: "rename one in the route", Permanent: true}
		case errors.Is(err, lake.ErrNoTable), err == nil && owner == dryrun.ScratchOwner:
			continue
		case err != nil:
			return err
		default:
			cause = fmt.Sprintf("%s exists, and is not a scratch table", table.Name)
		}
		return &cdc.Problem{Cause: cause, Remedy: "replay into another name, such as scratch." + table.For.Name, Permanent: true}
	}
	return nil
}
