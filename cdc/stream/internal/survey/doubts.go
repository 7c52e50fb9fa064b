package survey

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// signed is a number with a sign of its currency, or of a percentage.
	signed = regexp.MustCompile(`^-?(\p{Sc}\p{Zs}?)?-?\d(?:[\d.,'’\p{Zs}]*\d)?(\p{Zs}?[\p{Sc}%])?$`)
	// measured is one with any unit, or none.
	measured = regexp.MustCompile(`^[-(]?(\p{Sc}\p{Zs}?)?-?\d([\d.,'’\p{Zs}]*\d)?(\p{Zs}?[\p{Sc}%]|\p{Zs}\pL{1,3})?\)?$`)
)

// withoutSign lets readings of numbers pass over the sign that a cell has, and no other, which would be another unit.
func withoutSign(readings []reading, cell string) []reading {
	found := signed.FindStringSubmatch(cell)
	if found == nil || found[1]+found[2] == "" {
		return readings
	}
	for i, r := range readings {
		readings[i].parse = func(cell string) (int64, bool) {
			return r.parse(strings.TrimSuffix(strings.Replace(cell, found[1], "", 1), found[2]))
		}
	}
	return readings
}

// rival says so if another way to write the same kind fits the cells as well, and gives other values.
func (c *column) rival(best reading, all []reading, cells []string) string {
	for _, other := range all {
		if other.kind != best.kind || other.as == best.as || other.as == "" || best.as == "" {
			continue
		}
		differs := false
		if !slices.ContainsFunc(cells, func(cell string) bool {
			chosen, fits := best.parse(cell)
			value, fitsToo := other.parse(cell)
			differs = differs || fits && value != chosen
			return fits && !fitsToo
		}) && differs {
			return fmt.Sprintf("%s is read %s, but could be meant %s", c.name, best.as, other.as)
		}
	}
	return ""
}

// unmeasured says so if text is mostly amounts. Digits alone are left as text only where they are codes.
func (c *column) unmeasured(cells []string) string {
	amounts := 0
	for _, cell := range cells {
		if strings.Trim(cell, "0123456789") != "" && strings.Count(cell, ".") < 3 && measured.MatchString(cell) {
			amounts++
		}
	}
	if 2*amounts <= len(cells) {
		return ""
	}
	return c.name + " is read as text, although it looks like numbers; if it is, write them all in one way and without a unit"
}
