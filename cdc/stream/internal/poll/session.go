package poll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc/stream/internal/record"
)

const (
	// limitShare times remembered is the most that the cursor ever lists.
	limitShare = 5
	// maxSamePages is more than new items can explain by pushing a page's along.
	maxSamePages = 5
)

type session struct {
	*Reader
	*state
	// cursor is the state encoded, or nil.
	cursor []byte

	life context.Context
	end  context.CancelFunc
	// fetching is set while a page is on its way. So a slow server holds up no cut.
	fetching chan fetched
	roundAt  time.Time
	// etag is that of a round of one page, from tagged.
	etag, tagged string
	// unconfirmed is the high of the last round, if pages may have shifted under that. repeated says that this one followed it at once.
	unconfirmed level
	repeated    bool
	caughtUp    bool
}

type fetched struct {
	page
	address, etag string
	err           error
}

// Open implements [record.Reader].
func (r *Reader) Open(ctx context.Context, cursor []byte) (record.Session, error) {
	at, err := r.decodeState(cursor)
	if err != nil {
		return nil, err
	}
	s := &session{Reader: r, state: at}
	s.life, s.end = context.WithCancel(ctx)
	return s, nil
}

func (s *session) Next(ctx context.Context, wake <-chan struct{}) ([]record.Record, error) {
	for {
		var due <-chan time.Time
		if wait := time.Until(s.roundAt); wait > 0 {
			due = time.After(wait)
		} else if s.fetching == nil {
			s.request()
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-wake:
			return nil, nil
		case <-due:
		case got := <-s.fetching:
			if s.fetching = nil; got.err != nil {
				return nil, got.err
			}
			caughtUp := s.caughtUp
			if records, err := s.turn(got); err != nil || len(records) > 0 || s.caughtUp != caughtUp {
				return records, err
			}
		}
	}
}

func (s *session) request() {
	address, step, etag := s.address(s.floor.text, s.round.step), s.round.step, ""
	if address.String() == s.tagged {
		etag = s.etag
	}
	result := make(chan fetched, 1)
	s.fetching = result
	go func() {
		answer, err := s.fetch(s.life, address, etag)
		got := fetched{address: address.String(), etag: answer.header.Get("ETag"), err: err}
		if err == nil {
			got.page, got.err = s.parse(answer, step)
		}
		if answer.body == nil {
			got.etag = etag
		}
		result <- got
	}()
}

// turn takes a page's new items, and decides which page is next.
func (s *session) turn(got fetched) (records []record.Record, err error) {
	if err := cmp.Or(s.checkLimits(), s.checkOrder(got.page)); err != nil {
		return nil, err
	}
	s.cursor = nil
	for _, it := range got.items {
		if s.take(it.sighting) {
			records = append(records, record.Record{Stream: s.config.Stream, Offset: s.taken - 1, Value: it.content, Time: time.Now(), Fault: it.fault})
		}
	}
	s.round.step = got.next
	s.round.pages++
	// An ETag does not cover the Link header, so a full page stays the same while a second appears.
	if s.etag, s.tagged = "", ""; s.round.pages == 1 && got.next == "" && !s.round.forgetful && s.config.Next.By != "link" {
		s.etag, s.tagged = got.etag, got.address
	}
	byValue := s.config.Cursor.Ascending && s.below(s.round.high).compare(s.floor) > 0
	if byValue || got.next == "" {
		s.endRound(byValue)
	} else {
		s.makeRoom(s.remembered)
	}
	return records, nil
}

func (s *session) checkLimits() (err error) {
	switch most := limitShare * s.remembered; {
	case s.round.pages >= s.config.MaxPages:
		err = problem(fmt.Sprintf("%s has more than %d pages", s.base.Host, s.config.MaxPages), "check poll.next, or raise poll.max_pages")
	case len(s.seen) > most && s.config.Cursor.Field == "":
		err = problem(fmt.Sprintf("%s lists more than %d items, too many to remember each", s.base.Host, most), "set poll.cursor, so that only new ones are asked for")
	case len(s.seen) > most:
		err = problem(fmt.Sprintf("tens of thousands of items of %s have the same value at poll.cursor.field, or none", s.base.Host), "choose a field that tells them apart better")
	}
	return err
}

// checkOrder refuses a page that shows the settings to be wrong, since items would be lost.
func (s *session) checkOrder(p page) error {
	var ids []uint64
	var last level
	for _, it := range p.items {
		if ids = append(ids, it.id); it.level.none() || it.level.compare(s.floor) < 0 {
			continue
		}
		// Pages by number may overlap, so only the order within one is sure.
		if s.config.Cursor.Ascending && it.level.compare(last) < 0 {
			return problem("the items of "+s.base.Host+" are not in the order of poll.cursor.field", "ask for that order in poll.url, or remove poll.cursor.ascending")
		}
		if s.config.Cursor.Ascending && s.config.Next.By == "" && it.level.compare(last) == 0 {
			return problem("items of "+s.base.Host+" have the same value at poll.cursor.field, so that a page may end among them", "set poll.next, or choose a field that is unique")
		}
		last = it.level
	}
	if all := fingerprint(fmt.Sprint(ids)); all != s.round.lastPage || len(ids) == 0 {
		s.round.lastPage, s.round.samePages = all, 0
	} else if s.round.samePages++; s.round.samePages >= maxSamePages {
		return problem(s.base.Host+" gives the same items for page after page", "check poll.next against the API's parameters")
	}
	return nil
}

// endRound is told whether there may be more at once, above the round's items.
func (s *session) endRound(more bool) {
	ended := s.round
	mayHaveShifted := ended.pages > 1 && !ended.forgetful
	switch {
	case !mayHaveShifted:
		s.raise(ended.high)
	case !s.unconfirmed.none() && (ended.lowestNew.none() || ended.lowestNew.compare(s.unconfirmed) > 0):
		s.raise(slices.MinFunc([]level{s.unconfirmed, ended.high}, level.compare))
	}
	s.unconfirmed = ended.high
	s.forgetUnlisted(s.remembered)
	s.beginRound()
	if s.repeated = more || mayHaveShifted && ended.tookAny && !s.repeated && s.config.Cursor.Field != ""; !s.repeated {
		s.caughtUp, s.roundAt = true, time.Now().Add(s.config.Interval)
	}
}

func (s *session) Mark() record.Mark {
	if s.cursor == nil {
		s.cursor = s.encode()
	}
	return record.Mark{Cursor: s.cursor, Position: fmt.Sprintf("%d items", s.taken), CaughtUp: s.caughtUp}
}

func (s *session) Committed(record.Mark) {}

func (s *session) Close() error {
	if s.end(); s.fetching != nil {
		<-s.fetching
		s.fetching = nil
	}
	return nil
}
