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
}

// Apply returns the new State, or an error.
func (m *machine) Apply(entry *raft.Log) any {
	var event Event
	if m.err == nil {
		m.err = decodeRecord(entry.Data, &event)
	}
	if m.err != nil {
		return m.err
	}
	m.state = m.state.Apply(event)
	return m.state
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
