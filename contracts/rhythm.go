package contracts

import (
	"time"

	"github.com/weir/weir/contracts/internal/season"
)

// Tick is one interval of a stream. An interval without rows needs one too; one without a tick is unknown.
type Tick = season.Tick

// Rhythm is how many rows come at each time of the week, and how late. Its findings are warnings without columns.
// Make one with [NewRhythm] or UnmarshalBinary. It is as safe for goroutines as a [Baseline].
type Rhythm struct{ state season.Rhythm }

// NewRhythm takes the length of a tick, from five minutes to six hours, which has to divide a day.
func NewRhythm(interval time.Duration) (*Rhythm, error) {
	state, err := season.New(interval)
	if err != nil {
		return nil, err
	}
	return &Rhythm{*state}, nil
}

// WarmingUp is true for two weeks, in which only silence is found, from the second day on.
func (r *Rhythm) WarmingUp() bool { return r.state.WarmingUp() }

// Judge changes nothing. A tick that is not after the latest, as when clocks go back, has no findings.
func (r *Rhythm) Judge(tick Tick) []Finding { return r.state.Judge(tick) }

// Learn returns what Judge does, and takes the tick in. A change that lasts three weeks becomes normal, but a silence never.
func (r *Rhythm) Learn(tick Tick) []Finding { return r.state.Learn(tick) }

// Accept takes a tick in, and expects all of the week to have changed as it has.
func (r *Rhythm) Accept(tick Tick) { r.state.Accept(tick) }

// MarshalBinary gives at most five weeks of ticks, with a format version.
func (r *Rhythm) MarshalBinary() ([]byte, error) { return r.state.Encode() }

// UnmarshalBinary refuses what is damaged or of another format version, and then changes nothing.
func (r *Rhythm) UnmarshalBinary(encoded []byte) error {
	state, err := season.Decode(encoded)
	if err == nil {
		r.state = *state
	}
	return err
}
