package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

func noReview(id string) error {
	return refuse(fmt.Sprintf("review %s is no longer open", id), "see `weir review list`")
}

// closeReview takes an answer that makes no version: either to a breach, or the rejection of a mend.
func (c *committer) closeReview(ctx context.Context, letter mailbox.Letter) error {
	table, id := letter.Order.Table, letter.Order.Review
	closing := cdc.Decision{Kind: cdc.ReviewRejected, Table: table, Review: id}
	switch state := c.tables.states[table]; {
	case id == "" || id != state.Breach.ID && (id != state.Mend.ID || letter.Kind != cdc.Reject):
		return noReview(id)
	case id == state.Mend.ID:
		closing.Cause = askedBy(letter, "rejected the proposal")
		c.decline(id)
		c.decide(closing)
	case letter.Kind == cdc.Approve:
		closing.Kind, closing.Cause = cdc.ReviewApproved, askedBy(letter, "accepted the held rows as the new normal")
		c.decide(closing)
		return c.acceptHeld(ctx, table, letter.By)
	default:
		if why := cmp.Or(WhyNotRejected(c.worker.Derives, table), WhyNotReread(c.tables.schemas[table], c.streams(table))); why != "" {
			remedy := InsteadOfRejecting
			if into, _, _ := tablesOf(c.worker.Derives); slices.Contains(into, table) {
				remedy = InsteadOfMendingDerived
			}
			return refuse(fmt.Sprintf("the held rows of %s cannot be taken back: %s", table, why), remedy)
		}
		closing.Cause = askedBy(letter, "rejected the held rows")
		c.decide(closing)
		c.requestReread(table, "its held rows were rejected")
	}
	return nil
}

// InsteadOfRejecting is the remedy where held rows cannot be replaced by a read.
const InsteadOfRejecting = "leave the faulty ones out with `weir review approve ID --steps FILE` and a `filter`; the journal keeps them, and a rollback brings them back"

// WhyNotReread says why a read would not replace a table's held rows, or is empty.
func WhyNotReread(schema *cdc.Schema, stream bool) string {
	switch {
	case stream:
		return "a stream has no table to read again"
	case schema == nil:
		return "the source no longer has it"
	case schema.AppendOnly:
		return "a history keeps every change"
	case schema.Index(cdc.DeletedColumn) >= 0:
		return "it would keep those that the source has deleted since"
	}
	return ""
}
