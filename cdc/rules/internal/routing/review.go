package routing

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// review is a target's one open question about its shape.
type review struct {
	ID string `json:"id"`
	// Before is the shape that a rejection returns to.
	Before shape `json:"before"`
	// Reshaped says that the journal has rows of another shape.
	Reshaped bool `json:"reshaped,omitempty"`
}

func reviewID(table cdc.TableName, count int, cause string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", table, count, cause))
	return hex.EncodeToString(sum[:4])
}

// hold opens a review of all that has changed since the last one was closed. An
// open review gives way to it, so that nobody approves what they have not seen.
func (m *Machine) hold(t *target, shown shape) {
	next := &review{Before: t.shown, Reshaped: difference(t.shown, shown) != ""}
	if t.Review != nil {
		next.Before, next.Reshaped = t.Review.Before, next.Reshaped || t.Review.Reshaped
	}
	var changes []string
	if change := difference(next.Before, shown); change != "" {
		changes = append(changes, change)
	}
	for _, f := range t.where(func(f *feed) bool { return f.Lingers }) {
		changes = append(changes, fmt.Sprintf("table %s is dropped", f.Name))
	}
	cause := cmp.Or(strings.Join(changes, ", "), "the schema was changed, and changed back")
	t.Reviews++
	next.ID = reviewID(t.Name, t.Reviews, cause)
	m.closeReview(t, cdc.ReviewRejected, "review "+next.ID+" takes its place")
	t.Review, t.shown = next, shown
	m.emit(t, cdc.Decision{Kind: cdc.TableHeld, Review: next.ID, Cause: cause, Remedy: "weir review approve " + next.ID})
}

func (m *Machine) closeReview(t *target, kind cdc.DecisionKind, cause string) {
	if t.Review != nil {
		m.emit(t, cdc.Decision{Kind: kind, Review: t.Review.ID, Cause: cause})
		t.Review = nil
	}
}

func (m *Machine) approve(t *target, cause string) {
	m.closeReview(t, cdc.ReviewApproved, cause)
	for _, f := range t.where(func(f *feed) bool { return f.Lingers }) {
		t.Trusted = t.Trusted || f.Shaped
		f.Lingers, f.Shaped = false, false
		m.removeRows(f, cdc.Decision{Kind: cdc.TableDropped, Cause: "its drop was approved"})
	}
	m.settle(t, "")
}

// revert returns to the shape before the review.
func (t *target) revert() {
	before, held := t.Review.Before, t.shown.byID()
	before.Columns = slices.Clone(before.Columns)
	for i, c := range before.Columns {
		// A history keeps the rows that it was given, and they need the wider types.
		if wide, ok := held[c.ID]; ok && t.Logged {
			before.Columns[i].Type = wide.Type
		}
	}
	t.shown = before
}

func (m *Machine) reject(t *target, cause string) {
	if t.Review.Reshaped {
		t.revert()
		t.restart("a change of its schema was rejected")
	}
	for _, f := range t.where(func(f *feed) bool { return f.Lingers }) {
		f.Lingers, f.Shaped = false, false
		m.emit(t, cdc.Decision{Kind: cdc.ChangeIgnored, Cause: fmt.Sprintf("table %s is dropped", f.Name)})
	}
	m.settle(t, ruleset.Ignore)
	m.announce(t, false) // The table is stale before it is let go.
	m.closeReview(t, cdc.ReviewRejected, cause)
}

// answer closes a review of a target's. A doubt that is rejected goes on blocking.
func (m *Machine) answer(t *target, request cdc.Request) {
	m.touch(t)
	switch {
	case t.block.Review == request.Review && request.Kind == cdc.Reject:
		m.emit(t, cdc.Decision{Kind: cdc.ReviewRejected, Review: request.Review, Cause: request.Cause, Remedy: "add the new columns to exclude_columns or mask"})
		t.Doubted = ""
	case t.block.Review == request.Review:
		m.emit(t, cdc.Decision{Kind: cdc.ReviewApproved, Review: request.Review, Cause: request.Cause})
		for _, f := range t.where(func(f *feed) bool { return f.fault.Review == request.Review }) {
			f.Secrets.Vanished, f.Secrets.Appeared = nil, nil
			m.conceal(f)
		}
		t.Doubted = ""
		m.settle(t, "")
	case request.Kind == cdc.Approve:
		m.approve(t, request.Cause)
	default:
		m.reject(t, request.Cause)
	}
	m.finish(t, false)
}
