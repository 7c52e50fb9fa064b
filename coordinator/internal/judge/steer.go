package judge

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

// Action is something that a person does to a baseline.
type Action string

// The actions.
const (
	// Accept has the columns of the open findings take what comes next for normal.
	Accept   Action = "accept"
	RollBack Action = "rollback"
	Pin      Action = "pin"
	Unpin    Action = "unpin"
	// Approve puts a supervised baseline in force, and Relearn has any warm up again.
	Approve Action = "approve"
	Relearn Action = "relearn"
)

// Order is an action with what it needs.
type Order struct {
	Action Action `json:"action"`
	// Version is the one to roll back to or to pin. 0 stands for the one before the latest, and for the baseline as it is.
	Version int `json:"version,omitempty"`
}

// Steering is an order as the worker passes it on.
type Steering struct {
	Order
	Table    cdc.TableName
	Schema   *cdc.Schema
	Settings Settings
	// Held has the findings of a hold that is accepted.
	Held []contracts.Finding
	// Did words who has done something, and why.
	Did func(what string) string
}

// Steer carries an order out after all that has been submitted. A permanent [cdc.Problem] says that nothing has changed.
// [Judge.Save] stores the result.
func (j *Judge) Steer(ctx context.Context, s Steering) error {
	return j.await(ctx, func(ctx context.Context) error {
		t := j.table(s.Table)
		if t.settings = s.Settings; !t.load(ctx) {
			return ctx.Err()
		}
		defer j.deliver(t)
		return t.steer(s)
	})
}

func refuse(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}

func (t *table) steer(s Steering) error {
	if !t.Warm && s.Action != Relearn && s.Held == nil && s.Version == 0 {
		return refuse(fmt.Sprintf("the baseline of %s is still warming up", t.name), "`weir contracts show` says how far it has come")
	}
	switch s.Action {
	case Accept:
		return t.accept(s)
	case RollBack:
		return t.goBack(s)
	case Pin:
		if s.Version != 0 {
			if err := t.goBack(s); err != nil {
				return err
			}
		}
		t.keepLearned("it is about to be pinned")
		t.Pinned = true
		t.note(s.Did(fmt.Sprintf("pinned version %d of its baseline", t.latest().Number)))
	case Unpin:
		t.Pinned = false
		t.note(s.Did("let its baseline learn again"))
	case Approve:
		t.Approved = true
		t.note(s.Did("put its baseline in force"))
	case Relearn:
		t.keepLearned("it is about to warm up again")
		t.record = &record{baseline: contracts.NewBaseline(t.settings.WarmupRows), Versions: t.Versions}
		t.judge.screens.Delete(t.name)
		t.forgetFindings(s.Did("had it warm up again"))
		t.note(s.Did("had it warm up again"))
	default:
		return refuse(fmt.Sprintf("%q cannot be done to a baseline", s.Action), "upgrade the node")
	}
	return nil
}

func (t *table) note(cause string) {
	t.unsaved, t.urgent = true, true
	t.showScreen()
	t.decide(cdc.Decision{Kind: cdc.BaselineChanged, Cause: cause})
}

func (t *table) forgetFindings(cause string) {
	t.Findings, t.HeldFor, t.open = nil, nil, nil
	t.retract(cause, func(string, *told) bool { return true })
}

func (t *table) accept(s Steering) error {
	findings := s.Held
	if findings != nil {
		t.startAfresh()
	} else if findings = t.Findings; len(findings)+len(t.told) == 0 {
		return refuse(fmt.Sprintf("%s has no finding to accept", t.name), "`weir review approve` accepts the rows of a table that is held")
	}
	var ids []int
	for _, column := range s.Schema.Columns {
		if slices.ContainsFunc(findings, func(f contracts.Finding) bool { return slices.Contains(f.Columns, column.Name) }) {
			ids = append(ids, column.ID)
		}
	}
	cause := s.Did("accepted its findings as the new normal")
	if t.pulse.accept(t.told); t.Warm && len(ids) > 0 {
		t.keepLearned("its findings are about to be accepted")
		t.baseline.Forget(ids...)
		// The columns would otherwise never be judged again.
		t.Pinned = false
		t.decide(t.addVersion(cause))
	}
	t.forgetFindings(cause)
	return nil
}

func (t *table) goBack(s Steering) error {
	number := s.Version
	if number == 0 {
		number = t.latest().Number - 1
	}
	i := slices.IndexFunc(t.Versions, func(v storedVersion) bool { return v.Number == number })
	if i < 0 {
		return refuse(fmt.Sprintf("the baseline of %s has no version %d", t.name, number), "`weir contracts history` lists those that are kept")
	}
	target, earlier := t.Versions[i], &contracts.Baseline{}
	var err error
	if target.unsaved == nil {
		target.unsaved, err = t.judge.store.lake.Get(target.File)
	}
	if err == nil {
		err = earlier.UnmarshalBinary(target.unsaved)
	}
	if err != nil {
		return refuse(fmt.Sprintf("version %d cannot be read: %s", number, err), "try again, or choose another")
	}
	t.keepLearned("it is about to be rolled back")
	t.baseline, t.Rows, t.Warm, t.Trusting, t.Approved = earlier, target.Rows, true, false, true
	t.decide(t.addVersion(s.Did(fmt.Sprintf("went back to version %d", number))))
	return nil
}
