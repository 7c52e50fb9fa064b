package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/record"
)

const (
	// batchSteps bounds the records and files of one call, and batchBytes is where it ends early.
	batchSteps = 2000
	batchBytes = 1 << 20

	changedFault = "the file has changed since it was ingested, and is not read again; put new records in a file with a new name"
)

type session struct {
	*Reader
	ledger *ledger
	// cursor is the ledger encoded, or nil.
	cursor []byte

	life context.Context
	end  context.CancelFunc
	// surveying is set while a survey runs, which reads the ledger. So a long listing holds up no cut.
	surveying chan *survey
	surveyAt  time.Time
	queue     []candidate
	reading   *reading
	buffer    *bufio.Reader
	// warnedOf is the id of the last file that was said to be from the future.
	warnedOf uint64

	openedAt time.Time
	// complete says that the queue has all that is left of what was there at openedAt.
	complete, caughtUp bool

	records []record.Record
	values  []byte
	// failure waits until the records before it are returned, since the ledger has them.
	failure error
}

func (s *session) Next(ctx context.Context, wake <-chan struct{}) ([]record.Record, error) {
	s.records, s.values = s.records[:0], s.values[:0]
	for s.failure == nil {
		var due <-chan time.Time
		switch {
		case s.busy():
			if s.failure = s.fill(); len(s.records) > 0 {
				return s.records, nil
			}
			due = time.After(0)
		case s.complete && !s.caughtUp:
			s.caughtUp = true
			return nil, nil
		case s.surveying == nil && !time.Now().Before(s.surveyAt):
			result := make(chan *survey, 1)
			s.surveying = result
			go func() { result <- s.survey(s.life, s.ledger) }()
		case s.surveying == nil:
			due = time.After(time.Until(s.surveyAt))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-wake:
			return nil, nil
		case <-due:
		case found := <-s.surveying:
			if s.surveying = nil; found.err != nil {
				return nil, found.err
			}
			s.adopt(found)
		}
	}
	return nil, s.failure
}

func (s *session) busy() bool { return s.reading != nil || len(s.queue) > 0 }

func (s *session) adopt(found *survey) {
	s.queue, s.ledger.absent = found.queue, found.absent
	if s.ledger.Offset > 0 {
		s.queue = slices.Insert(s.queue, 0, candidate{s.ledger.Open, !found.openIsIntact})
	}
	if s.ledger.earlier != found.earlier {
		s.ledger.earlier, s.cursor = found.earlier, nil
	}
	if found.removed > 0 {
		s.options.Logger.Warn("many old files were removed at once; an old file that was added or changed at the same time cannot be recognized", "removed", found.removed)
	}
	waiting := found.unsettled
	if waiting.Modified > time.Now().Add(time.Minute).UnixNano() && s.warnedOf != waiting.id() {
		s.warnedOf = waiting.id()
		s.options.Logger.Warn("a file's time is in the future, and it is not read until then", "file", waiting.name(), "remedy", "give it the present time, or check the clocks")
	}
	settledAt := s.openedAt.Add(s.config.Settle)
	s.complete = !found.more && (waiting.Path == nil || !found.began.Before(settledAt))
	switch s.surveyAt = time.Now().Add(s.config.Interval); {
	case found.more:
		s.surveyAt = time.Time{}
	case !s.complete && settledAt.Before(s.surveyAt):
		s.surveyAt = settledAt
	}
}

func (s *session) fill() error {
	s.cursor = nil
	now := time.Now()
	for steps := 0; steps < batchSteps && len(s.values) < batchBytes && s.busy(); steps++ {
		if s.reading == nil {
			if err := s.begin(now); err != nil {
				return err
			}
			continue
		}
		f := s.reading
		piece, err := s.nextOf(f)
		switch {
		case f.failure != nil && !errors.Is(f.failure, fs.ErrNotExist):
			return f.failure
		case err != nil:
			if f.failure != nil {
				err = &doc.Bad{Reason: "the file was removed while it was read"}
			}
			if !errors.Is(err, io.EOF) {
				s.report(f.file, faultOf(err, s.ledger.Offset), now)
			}
			s.ledger.finish(f.candidate, s.generation)
			s.reading = nil
			_ = f.close() // It was only read.
		case piece.Number > s.ledger.Offset: // The others were taken by an earlier session.
			s.values = append(s.values, piece.Text...)
			value := slices.Clip(s.values[len(s.values)-len(piece.Text):])
			s.records = append(s.records, record.Record{Stream: f.stream, Offset: piece.Number, Value: value, Time: now, Header: f.header, Fault: piece.Fault})
			s.ledger.Open, s.ledger.Offset = f.file, piece.Number
		}
	}
	return nil
}

// begin takes the next file off the queue. One that is no longer as it was listed is left to the next listing.
func (s *session) begin(now time.Time) (err error) {
	next, resumed := s.queue[0], s.ledger.Offset > 0
	s.queue = s.queue[1:]
	if resumed && next.changed {
		s.abandon(now)
		return nil
	}
	if !resumed {
		if stamp, taken := s.ledger.stamps[next.id()]; taken && stamp == next.stamp() {
			return nil
		} else if taken || next.changed {
			s.report(next.file, changedFault, now)
			s.ledger.finish(next, s.generation)
			return nil
		}
	}
	s.reading, err = s.open(next)
	if !errors.Is(err, errChanged) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if resumed {
		s.abandon(now)
	}
	return nil
}

// abandon gives up the rest of the file that the cursor is in.
func (s *session) abandon(now time.Time) {
	s.report(s.ledger.Open, faultOf(&doc.Bad{Reason: "the file was changed or removed before all of it was read"}, s.ledger.Offset), now)
	s.ledger.finish(candidate{file: s.ledger.Open}, s.generation)
}

func (s *session) report(f file, fault string, now time.Time) {
	s.options.Logger.Warn("a file is not ingested in full", "file", f.name(), "cause", fault)
	s.records = append(s.records, record.Record{Stream: f.name(), Offset: s.ledger.Offset + 1, Value: []byte{}, Time: now, Fault: fault})
}

func (s *session) Mark() record.Mark {
	if s.cursor == nil {
		s.cursor = s.ledger.encode()
	}
	position := fmt.Sprintf("%d files", s.ledger.Files)
	if s.ledger.Offset > 0 {
		position += fmt.Sprintf(", and %s to %d", s.ledger.Open.name(), s.ledger.Offset)
	}
	return record.Mark{Cursor: s.cursor, Position: position, CaughtUp: s.caughtUp}
}

func (s *session) Committed(record.Mark) {}

func (s *session) Close() error {
	if s.end(); s.surveying != nil {
		<-s.surveying
		s.surveying = nil
	}
	if s.reading != nil {
		return s.reading.close()
	}
	return nil
}
