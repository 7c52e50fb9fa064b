package cluster

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// machine fits [State] to Raft, which never calls two of its methods at once.
type machine struct {
	state State
	// err is the first record that could not be read. No event is applied after it.
	err error
	// changed is told of each new state, or of err.
	changed func(State, error)
}

// outcome is the answer to whoever proposed an event.
type outcome struct {
	state   State
	refusal error
}

// Apply returns an outcome, or an error.
func (m *machine) Apply(entry *raft.Log) any {
	var event Event
	if m.err == nil {
		m.err = decodeRecord(entry.Data, &event)
	}
	if m.err != nil {
		m.changed(State{}, m.err)
		return m.err
	}
	refusal := m.state.Refusal(event)
	m.state = m.state.Apply(event)
	m.changed(m.state, nil)
	return outcome{m.state, refusal}
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.err != nil {
		return nil, m.err
	}
	record, err := encodeRecord(m.state)
	return snapshot(record), err
}

func (m *machine) Restore(source io.ReadCloser) error {
	record, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	m.state = State{}
	m.err = decodeRecord(record, &m.state)
	m.changed(m.state, m.err)
	return m.err
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
