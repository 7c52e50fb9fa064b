package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/cluster"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

// recordEvery gathers the decisions of one failover into one checkpoint.
const recordEvery = time.Second

// proveLake returns the id of the cluster's log, which it begins if there is none. Nodes with the same id share the
// catalog. They share the warehouse too, since the log names a file there that each has read by its own path.
func (n *node) proveLake(ctx context.Context) (string, error) {
	log, err := lineage.OpenCluster(ctx, n.lake, n.config.Cluster.Name)
	if err == nil && log.Head().Number == 0 {
		first := &lineage.Checkpoint{Number: 1, Time: time.Now().UTC(), Owner: lineage.Owner{Node: n.config.Cluster.Node}}
		if first.Spec, err = n.lake.Put(path.Join(n.config.homeFolder(), "proof-"+uuid.NewString()), []byte(uuid.NewString())); err == nil {
			err = log.Append(ctx, first)
		}
		if errors.Is(err, lineage.ErrFenced) {
			_ = n.lake.Remove(first.Spec) // It only takes room.
			return n.proveLake(ctx)
		}
	}
	if err == nil {
		_, err = n.lake.Get(log.Head().Spec)
	}
	if errors.Is(err, lake.ErrDamaged) {
		return "", &cdc.Problem{
			Cause:  "this node does not share its warehouse with the cluster that its catalog has",
			Remedy: "give every node the same `lake`, on servers that all of them reach", Permanent: true, Err: err,
		}
	} else if err != nil {
		return "", err
	}
	return log.ID(), nil
}

// startRecording has this node write the cluster's decisions to its log, whenever it leads.
func (n *node) startRecording(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		var said string
		var told uint64
		for n.config.clustered() && pause(ctx, recordEvery) {
			state := n.view()
			if !n.member.Leads() || len(state.Decisions) == 0 {
				continue
			}
			told = n.tell(ctx, state, told)
			if err := n.record(ctx, state); err != nil && ctx.Err() == nil && err.Error() != said {
				said = err.Error()
				n.options.Logger.WarnContext(ctx, "the cluster's decisions wait to be recorded", "problem", said)
			}
		}
	})
	return func() error {
		cancel()
		running.Wait()
		return nil
	}
}

// tell gives the logger the decisions after the first told, whether or not the lake is there.
func (n *node) tell(ctx context.Context, state cluster.State, told uint64) uint64 {
	for _, decision := range state.Decisions[max(told, state.Logged)-state.Logged:] {
		var attributes []slog.Attr
		for _, field := range [][2]string{{"task", decision.Task}, {"node", decision.Node}, {"cause", decision.Cause}, {"by", decision.By}} {
			if field[1] != "" {
				attributes = append(attributes, slog.String(field[0], field[1]))
			}
		}
		n.options.Logger.LogAttrs(ctx, slog.LevelInfo, "cluster: "+strings.ReplaceAll(string(decision.Kind), "_", " "), attributes...)
	}
	return state.Logged + uint64(len(state.Decisions))
}

// record writes each decision once, since the head says how many of its cluster's the log has.
func (n *node) record(ctx context.Context, state cluster.State) error {
	log, err := lineage.OpenCluster(ctx, n.lake, n.config.Cluster.Name)
	if err != nil {
		return err
	}
	head, has, all := log.Head(), state.Logged, state.Logged+uint64(len(state.Decisions))
	owner := lineage.Owner{Epoch: head.Owner.Epoch + 1, Cluster: state.ID, Node: n.config.Cluster.Node}
	if head.Owner.Cluster == state.ID {
		if has = max(has, head.Decided); head.Owner.Node == owner.Node {
			owner.Epoch--
		}
	}
	if has < all {
		next := &lineage.Checkpoint{Number: head.Number + 1, Time: time.Now().UTC(), Owner: owner, Spec: head.Spec, Decisions: state.Decisions[has-state.Logged:], Decided: all}
		if err := log.Append(ctx, next); errors.Is(err, lineage.ErrFenced) {
			return nil // Another leader has written, and the next round sees how much.
		} else if err != nil {
			return err
		}
	}
	if err := n.submit(ctx, cluster.Event{Logged: &all}); err != nil {
		return err
	}
	merge, err := log.PrepareMerge(ctx)
	if err != nil || merge == nil {
		return err
	}
	expiry, err := log.CommitMerge(ctx, merge)
	if err == nil {
		_, err = expiry.Purge(ctx)
	}
	return err
}
