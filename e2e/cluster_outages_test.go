package e2e

import "time"

// outage is a fault of a proxy. It passes by itself, beside any other, and reports whether it has bitten.
type outage struct {
	name   string
	inject func(c *chaos, d dice) (bit bool)
}

var outages = []outage{
	{"cut link", func(c *chaos, d dice) bool {
		one, other := c.pair(d)
		return shutAWhile(d, d.oneIn(2), c.network.between(one, other)...)
	}},
	{"link cut one way", func(c *chaos, d dice) bool {
		caller, callee := c.pair(d)
		if d.oneIn(2) {
			return shutAWhile(d, d.oneIn(2), c.network.calls(caller, callee)...)
		}
		// Whatever the one sends is lost, so the other's requests are carried out and not answered.
		return shutAWhile(d, true, append(c.network.calls(caller, callee), &c.network[[2]string{callee.name, caller.name}].replies)...)
	}},
	{"catalog outage", func(c *chaos, d dice) bool {
		return shutAWhile(d, d.oneIn(3), c.some(d, func(node string) *gate { return &c.lake.toCatalog[node].requests })...)
	}},
	{"store outage", func(c *chaos, d dice) bool {
		return shutAWhile(d, d.oneIn(3), c.some(d, func(node string) *gate { return &c.lake.toStore[node].requests })...)
	}},
	{"lost replies of the store", func(c *chaos, d dice) bool {
		return shutAWhile(d, false, c.some(d, func(node string) *gate { return &c.lake.toStore[node].replies })...)
	}},
	{"lost reply to a commit", func(c *chaos, d dice) bool {
		pipeline := d.text("bank", "events", "steered", "")
		return c.loseReply(func(s statement) bool { return s.appendsTo(pipeline) })
	}},
	{"lost reply to a publish", func(c *chaos, d dice) bool {
		table := d.text("", eventsTable)
		return c.loseReply(func(s statement) bool { return s.ends && s.table == table })
	}},
}

// bitePatience is how long an outage waits for something to bite.
const bitePatience = 3 * time.Second

func shutAWhile(d dice, silent bool, gates ...*gate) (bit bool) {
	while := time.Duration(300+d.IntN(1000)) * time.Millisecond
	for began := time.Now(); !bit && time.Since(began) < bitePatience; {
		lift := shut(silent, gates...)
		time.Sleep(while)
		bit = lift()
	}
	return bit
}

// pair has the last known leader in it, since other nodes have little to say to each other.
func (c *chaos) pair(d dice) (one, other *member) {
	one = c.leader.Load()
	if other = pick(d, c.others(one)); d.oneIn(2) {
		return other, one
	}
	return one, other
}

// some returns a gate of each node, or of all but one.
func (c *chaos) some(d dice, of func(node string) *gate) (gates []*gate) {
	spared := d.IntN(2 * len(c.members))
	for i, m := range c.members {
		if i != spared {
			gates = append(gates, of(m.name))
		}
	}
	return gates
}

func (c *chaos) loseReply(to func(statement) bool) bool {
	set := c.lake.tap.set(false, to)
	select {
	case <-set.sprung:
	case <-time.After(bitePatience):
	}
	return c.lake.tap.release(set)
}
