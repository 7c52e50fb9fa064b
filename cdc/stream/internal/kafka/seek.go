package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/cdc"
)

// maxLogged bounds the partitions that a seek's decision names. The checkpoint before it has all their offsets.
const maxLogged = 1000

// Seek says which partitions to move, and where to.
type Seek struct {
	// To is earliest, latest, a time or an offset.
	To string
	// Topic and Partitions narrow it from all. Partitions needs Topic.
	Topic      string
	Partitions []int32
	// Gaps narrows it to those that do not go on from where they are.
	Gaps bool
	// Source names one of a pipeline's sources, where several are Kafka.
	Source string
}

// plan is a seek with its offsets resolved, so that it can be carried out later and without Kafka.
type plan struct {
	Format int    `json:"format"`
	Moves  []move `json:"moves"`
}

// move is of one topic. One that is gone has no Count.
type move struct {
	Topic string `json:"topic"`
	ID    string `json:"id,omitempty"`
	// Count is that of its partitions, and Offsets has those to move.
	Count   int             `json:"count,omitempty"`
	Offsets map[int32]int64 `json:"offsets,omitempty"`
	// Fresh says that what the cursor has of the topic is of a deleted one.
	Fresh bool `json:"fresh,omitempty"`
}

func (m move) absurd() bool {
	const maxPartitions = 1 << 20
	return m.Count < 0 || m.Count > maxPartitions
}

// Plan resolves a seek against the cluster, for [Move].
func Plan(ctx context.Context, config Config, from []byte, seek Seek) ([]byte, error) {
	to, ok := parsePoint(seek.To)
	switch {
	case !ok:
		return nil, invalid(fmt.Sprintf("cannot seek to %q", seek.To), "write earliest, latest, an offset, or a time such as 2026-01-31T08:00:00Z")
	case from == nil:
		return nil, invalid("the pipeline has not reached Kafka yet, and so has no offsets", "set kafka.start instead")
	case len(seek.Partitions) > 0 && seek.Topic == "":
		return nil, invalid("partitions are named, but not their topic", "add --topic")
	}
	at, err := parseCursor(from)
	if err != nil {
		return nil, err
	}
	client, err := config.Connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	c := cluster{client, config.selection()}
	found, gaps, err := c.survey(ctx, at)
	if err != nil {
		return nil, config.Explain(err)
	}
	offsetOf, err := c.resolve(ctx, found, to)
	if err != nil {
		return nil, config.Explain(err)
	}
	if seek.Topic != "" && !slices.Contains(at.followed(), seek.Topic) {
		return nil, invalid("the pipeline does not read a topic "+seek.Topic, "choose from "+listSome(at.followed(), maxListed))
	}
	planned := plan{Format: cursorFormat}
	for _, name := range at.followed() {
		if seek.Topic != "" && seek.Topic != name {
			continue
		}
		m, err := seek.moveOf(name, found[name], gaps, offsetOf)
		if err != nil {
			return nil, err
		}
		if m.Fresh || len(m.Offsets) > 0 {
			planned.Moves = append(planned.Moves, m)
		}
	}
	if len(planned.Moves) == 0 {
		return nil, invalid("there is no such partition to move", "leave --gaps out to move partitions that have no gap, or carry on with `weir pipeline resume`")
	}
	return json.Marshal(planned)
}

func (s Seek) moveOf(name string, now *topicLayout, gaps []gap, offsetOf func(*partitionLayout) int64) (move, error) {
	hasGap := func(partition int32) bool {
		return slices.ContainsFunc(gaps, func(g gap) bool { return g.topic == name && g.partition == partition })
	}
	m := move{Topic: name, Fresh: hasGap(wholeTopic), Offsets: map[int32]int64{}}
	if m.Fresh && len(s.Partitions) > 0 {
		return m, invalid("topic "+name+" was deleted, so none of its offsets holds", "leave --partition out")
	}
	if now == nil {
		return m, nil
	}
	m.ID, m.Count = now.id, len(now.partitions)
	for _, partition := range s.Partitions {
		if partition < 0 || int(partition) >= m.Count {
			return m, invalid(fmt.Sprintf("topic %s has no partition %d", name, partition), fmt.Sprintf("choose from 0 to %d", m.Count-1))
		}
	}
	for i := range int32(m.Count) {
		if len(s.Partitions) > 0 && !slices.Contains(s.Partitions, i) || s.Gaps && !m.Fresh && !hasGap(i) {
			continue
		}
		p := &now.partitions[i]
		if m.Offsets[i] = offsetOf(p); m.Offsets[i] < p.start || m.Offsets[i] > p.end {
			return m, invalid(fmt.Sprintf("offset %d is not in %s/%d", m.Offsets[i], name, i), fmt.Sprintf("choose from %d to %d, or name other partitions", p.start, p.end))
		}
	}
	return m, nil
}

// Moved is a cursor after a seek.
type Moved struct {
	Cursor   []byte
	Position string
	// Effect names what is skipped, and what is read again.
	Effect string
}

// Move carries out a plan on a cursor, which may have gone on since the plan was made.
func Move(from, encoded []byte) (Moved, error) {
	at, err := parseCursor(from)
	if err != nil {
		return Moved{}, err
	}
	var planned plan
	if err := json.Unmarshal(encoded, &planned); err != nil || planned.Format != cursorFormat || slices.ContainsFunc(planned.Moves, move.absurd) {
		return Moved{}, &cdc.Problem{Cause: "the seek is in a format that this release of Weir does not read", Remedy: "ask with the node's own release", Permanent: true, Err: err}
	}
	var effects []string
	for _, m := range planned.Moves {
		if err := at.checkHome(m); err != nil {
			return Moved{}, err
		}
		effects = append(effects, at.move(m)...)
	}
	if len(effects) == 0 {
		effects = append(effects, "no offset changes")
	}
	return Moved{at.encode(), at.String(), listSome(effects, maxLogged)}, nil
}

func (c *cursor) move(m move) (effects []string) {
	t := c.Topics[m.Topic]
	if t != nil && m.ID != "" && t.ID == m.ID && len(t.Partitions) <= m.Count {
		m.Fresh = false // Another seek has taken the new topic up meanwhile.
	}
	if m.Fresh && t != nil {
		effects = append(effects, "the deleted topic is given up from "+t.readTo(m.Topic)+" on")
	}
	if m.Count == 0 {
		delete(c.Topics, m.Topic)
		return effects
	}
	if m.Fresh || t == nil {
		t = &topic{ID: m.ID}
		c.Topics[m.Topic] = t
	}
	for len(t.Partitions) < m.Count {
		t.Partitions = append(t.Partitions, place{Epoch: noEpoch})
	}
	for i, was := range t.Partitions {
		to, moves := m.Offsets[int32(i)]
		if !moves {
			continue
		}
		t.Partitions[i] = place{to, noEpoch}
		switch name := fmt.Sprintf("%s/%d ", m.Topic, i); {
		case to > was.Offset:
			effects = append(effects, name+"skips "+offsetRange(was.Offset, to))
		case to < was.Offset:
			effects = append(effects, name+"reads "+offsetRange(to, was.Offset)+" again")
		case m.Fresh:
			effects = append(effects, name+"begins at offset 0")
		}
	}
	return effects
}
