package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	fleetPartitions = 3
	// Each vehicle reports every tick. A reading is up to maxLag behind, which is within the example's delay.
	fleetTick = 10 * time.Second
	maxLag    = 25 * time.Second
)

// reading is one event of a vehicle.
type reading struct {
	id, vehicle, speed int
	profile, zone      string
	engineOn           bool
	at                 time.Time
	// era says which version of the policies it meets.
	era int
}

func (r reading) record() *kgo.Record {
	return &kgo.Record{Partition: int32(r.vehicle % fleetPartitions), Value: fmt.Appendf(nil,
		`{"event_id":"e%09d","vehicle_id":%d,"profile":%q,"zone":%q,"speed":%d,"engine_on":%t,"at":%q}`,
		r.id, r.vehicle, r.profile, r.zone, r.speed, r.engineOn, r.at.Format(time.RFC3339))}
}

func sqlRows(readings []reading) string {
	rows := make([]string, len(readings))
	for i, r := range readings {
		rows[i] = fmt.Sprintf("('e%09d',%d,'%s','%s',%d,%t,'%s',%d)", r.id, r.vehicle, r.profile, r.zone, r.speed, r.engineOn, r.at.Format(time.DateTime), r.era)
	}
	return strings.Join(rows, ",")
}

// traffic makes readings that come twice and out of order, of vehicles that speed, idle and fall silent.
type traffic struct {
	draw     *rand.Rand
	now      time.Time
	vehicles []vehicle
	ids, era int
	// waiting are on their way.
	waiting []reading
}

type vehicle struct {
	reading
	silentTicks int
}

func newTraffic(draw *rand.Rand, vehicles int) *traffic {
	x := &traffic{draw: draw, now: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)}
	for i := range vehicles {
		profile := []string{"truck", "van", "truck", "van", "bike"}[i%5] // No policy is for bikes.
		x.vehicles = append(x.vehicles, vehicle{reading: reading{vehicle: i, profile: profile, zone: "depot", engineOn: true}})
	}
	return x
}

// tick returns the readings that are sent in the next.
func (x *traffic) tick() (sent []reading) {
	x.now = x.now.Add(fleetTick)
	held := x.waiting
	x.waiting = nil
	for i := range x.vehicles {
		v := &x.vehicles[i]
		if v.silentTicks--; v.silentTicks >= 0 {
			continue
		}
		x.drive(v)
		x.ids++
		v.id, v.at, v.era = x.ids, x.now.Add(-time.Duration(x.draw.IntN(3))*time.Second), x.era
		switch x.draw.IntN(20) {
		case 0:
			x.waiting = append(x.waiting, v.reading)
		case 1:
			sent, x.waiting = append(sent, v.reading), append(x.waiting, v.reading)
		default:
			sent = append(sent, v.reading)
		}
	}
	for _, r := range held {
		if r.era = x.era; x.now.Add(fleetTick).Sub(r.at) <= maxLag && x.draw.IntN(2) == 0 {
			x.waiting = append(x.waiting, r)
		} else {
			sent = append(sent, r)
		}
	}
	return sent
}

func (x *traffic) drive(v *vehicle) {
	switch choice := x.draw.IntN(100); {
	case choice < 2:
		v.silentTicks = 9 + x.draw.IntN(6) // Around the gap of a session.
	case choice < 5:
		v.zone = []string{"city", "highway", "depot"}[x.draw.IntN(3)]
	case choice < 7:
		v.speed, v.engineOn = 0, x.draw.IntN(4) > 0
	case choice < 12:
		v.speed, v.engineOn = 20+x.draw.IntN(70), true
	case v.speed > 0:
		v.speed = max(v.speed+x.draw.IntN(9)-4, 1)
	}
}

// at returns a reading of a bike for each partition, which is in no violation.
func (x *traffic) at(when time.Time) (all []reading) {
	for partition := range fleetPartitions {
		x.ids++
		all = append(all, reading{id: x.ids, vehicle: fleetPartitions*1_000_000 + partition, profile: "bike", zone: "city", at: when, era: x.era})
	}
	return all
}
