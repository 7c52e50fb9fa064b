package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/coordinator/internal/verify"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lake"
)

// Comparison is how a table compared with its source. Its Outcome is "equal", "different" or "inconclusive".
type Comparison = verify.Result

// Verification is a table's comparison, and what was done about it.
type Verification struct {
	Comparison
	// Repair is the request that was made for the differences, if one was.
	Repair *Receipt `json:"repair,omitempty"`
	// Afterwards is the comparison that followed the repair, if a node carried that out.
	Afterwards *Comparison `json:"afterwards,omitempty"`
}

// Last returns the comparison that describes the table now.
func (v Verification) Last() Comparison { return *cmp.Or(v.Afterwards, &v.Comparison) }

// VerifyOptions says what [Verify] and [Adopt] do.
type VerifyOptions struct {
	// Pipeline may be empty unless several follow a table that is named.
	Pipeline string
	// Repair has the rows that differ read again. It does not apply to an adoption.
	Repair bool
	// Progress, if set, is told how far a table has been read, from any goroutine.
	Progress func(cdc.TableName, cdc.ReadProgress)
	Logger   *slog.Logger
}

// Verify compares tables with their source, one at a time, and reports each as it is done. Without
// any, it takes all that can be compared. It needs a configuration from [LoadConfig], and no node.
// A difference is not an error.
func Verify(ctx context.Context, config *Config, tables []cdc.TableName, options VerifyOptions, report func(Verification) error) error {
	warehouse, pipelines, err := observeLake(ctx, config, options.Pipeline)
	if err != nil {
		return err
	}
	defer warehouse.Close()
	type job struct {
		pipeline string
		table    cdc.TableName
	}
	var jobs []job
	for _, table := range tables {
		owner, err := pipelineOf(pipelines, table)
		if err != nil {
			return err
		}
		jobs = append(jobs, job{owner.Name, table})
	}
	for _, pipeline := range pipelines {
		for _, table := range pipeline.Tables {
			if len(tables) == 0 {
				jobs = append(jobs, job{pipeline.Name, table.Name})
			}
		}
	}
	var passedOver error = &cdc.Problem{Cause: "there is no table to verify", Remedy: "`weir run` has not found any yet", Permanent: true}
	verified := false
	for _, job := range jobs {
		refusal, err := config.needTableOfMySQL(ctx, warehouse, job.pipeline, job.table, "no tables to compare with", "`weir dlq list` shows the records that did not become rows")
		if err != nil || refusal != nil && len(tables) > 0 {
			return cmp.Or(err, refusal)
		} else if refusal != nil {
			passedOver = refusal
			continue
		}
		done, err := config.checkerOf(warehouse, job.pipeline, options).verify(ctx, job.table)
		switch {
		case errors.Is(err, verify.ErrIncomparable) && len(tables) == 0:
			passedOver = err
			options.logger().InfoContext(ctx, "passed over", "table", job.table.String(), "problem", err.Error())
			continue
		case done.Repair != nil && err != nil:
			return errors.Join(report(done), err)
		case err != nil:
			return err
		}
		if err := report(done); err != nil {
			return err
		}
		verified = true
	}
	if !verified {
		return passedOver
	}
	return nil
}

func (o VerifyOptions) logger() *slog.Logger { return cmp.Or(o.Logger, slog.New(slog.DiscardHandler)) }

// checker verifies and repairs the tables of one pipeline.
type checker struct {
	verify.Verifier
	options VerifyOptions
	// saved, if set, is called with each result that was stored.
	saved func(Comparison)
}

func (c *Config) checkerOf(warehouse *lake.Lake, name string, options VerifyOptions) *checker {
	pipeline := c.Pipelines[slices.IndexFunc(c.Pipelines, func(p Pipeline) bool { return p.Name == name })]
	return &checker{options: options, Verifier: verify.Verifier{
		Lake: warehouse, Pipeline: name, Scratch: filepath.Join(c.DataDir, "verify"), Progress: options.Progress,
		Running: func(ctx context.Context) (verify.Version, error) {
			running, err := c.running(ctx, warehouse, pipeline)
			if err != nil {
				return verify.Version{}, err
			}
			return running.forVerifying()
		},
	}}
}

func (p Pipeline) forVerifying() (version verify.Version, err error) {
	version = verify.Version{Rules: p.rules(), CommitInterval: p.CommitInterval}
	version.SourceOf = func(at cdc.Bookmark, table cdc.TableName) (verify.Source, cdc.Bookmark, error) {
		part, found := p, !p.derives(table)
		if found && p.kind() == severalKind {
			var err error
			if part, at, found, err = p.ownerOf(at, table); err != nil {
				return nil, at, err
			}
		}
		if !found || part.isStream() {
			return nil, at, &cdc.Problem{Cause: fmt.Sprintf("no database has a table to compare %s with", table), Remedy: "name a table that comes from MySQL", Permanent: true, Err: verify.ErrIncomparable}
		}
		if !part.live() {
			return nil, at, nil
		}
		return func(tables []cdc.TableName) (cdc.Source, error) {
			return mysql.New(part.Source.MySQL.Only(tables), slog.New(slog.DiscardHandler))
		}, at, nil
	}
	version.Steps, err = p.program()
	return version, err
}

func (c *checker) verify(ctx context.Context, table cdc.TableName) (done Verification, err error) {
	if done.Comparison, err = c.compare(ctx, table); err != nil || !c.options.Repair || done.Outcome != verify.Different {
		return done, err
	}
	status, err := worker.Observe(ctx, c.Lake, c.Pipeline)
	if err != nil {
		return done, err
	}
	receipt, err := submit(c.Lake, status, verify.Repair(done.Comparison))
	if err != nil {
		return done, err
	}
	if done.Repair = &receipt; !receipt.Running {
		return done, nil
	}
	c.options.logger().InfoContext(ctx, "waiting for the repair", "table", table.String())
	if receipt.Running, err = c.awaitRepair(ctx, receipt); err != nil || !receipt.Running {
		return done, err
	}
	afterwards, err := c.compare(ctx, table)
	if err == nil {
		done.Afterwards = &afterwards
	}
	return done, err
}

func (c *checker) compare(ctx context.Context, table cdc.TableName) (Comparison, error) {
	result, err := c.Verify(ctx, table)
	if err == nil {
		c.save(ctx, result)
	}
	return result, err
}

// save does not fail a verification, which somebody who may only read the lake can run too.
func (c *checker) save(ctx context.Context, result Comparison) {
	if err := verify.Save(c.Lake, result); err != nil {
		c.options.logger().WarnContext(ctx, "a verification's result cannot be stored", "table", result.Table.String(), "problem", err.Error())
	}
	if c.saved != nil {
		c.saved(result)
	}
}

// awaitRepair returns once a request's effect is published, or false once no node runs the pipeline.
func (c *checker) awaitRepair(ctx context.Context, request Receipt) (bool, error) {
	wait := worker.Wait{Lake: c.Lake, Pipeline: c.Pipeline, Tables: []cdc.TableName{request.Table}, Reached: func(cdc.Position) (bool, error) { return true, nil }}
	for {
		waiting, err := mailbox.Open(c.Lake, c.Pipeline).Waiting()
		if err != nil {
			return true, err
		}
		if !slices.Contains(waiting, request.ID) {
			if _, missing, err := wait.Check(ctx); err != nil {
				return true, fmt.Errorf("waiting for the repair: %w", err)
			} else if missing == "" {
				return true, nil
			}
		}
		if status, err := worker.Observe(ctx, c.Lake, c.Pipeline); err != nil || status.State != worker.Running {
			return err != nil, err
		}
		select {
		case <-time.After(waitPoll):
		case <-ctx.Done():
			return true, ctx.Err()
		}
	}
}
