package files

const (
	// A sketch names up to about 1,500 differences, and is sure of sketchDifferences.
	sketchDifferences = 1000
	sketchRows        = 4
	sketchColumns     = 512
)

// sketch holds a set of ids of any size, as an invertible Bloom lookup table. The
// difference of two sketches lists the ids that only one has, if those are few.
type sketch [sketchRows][sketchColumns]cell

type cell struct {
	Count int32
	Check uint32
	IDs   uint64
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func column(id uint64, row int) int { return int(id >> (16 * row) % sketchColumns) }

// add inserts an id with a count of 1, and removes it with -1.
func (s *sketch) add(id uint64, count int32) {
	check := uint32(mix(id))
	for row := range s {
		c := &s[row][column(id, row)]
		c.Count, c.Check, c.IDs = c.Count+count, c.Check^check, c.IDs^id
	}
}

func (s *sketch) size() (n int) {
	for _, c := range s[0] {
		n += int(c.Count)
	}
	return n
}

// minus returns 1 for each id that only s has, and -1 for each that only other has. It fails if they are too many.
func (s *sketch) minus(other *sketch) (differences map[uint64]int32, ok bool) {
	var rest sketch
	for row := range rest {
		for i, c := range s[row] {
			o := other[row][i]
			rest[row][i] = cell{c.Count - o.Count, c.Check ^ o.Check, c.IDs ^ o.IDs}
		}
	}
	differences = map[uint64]int32{}
	for before := -1; before < len(differences); {
		before = len(differences)
		for row := range rest {
			for i := range rest[row] {
				if c := rest[row][i]; (c.Count == 1 || c.Count == -1) && c.Check == uint32(mix(c.IDs)) && column(c.IDs, row) == i {
					differences[c.IDs] = c.Count
					rest.add(c.IDs, -c.Count)
				}
			}
		}
	}
	return differences, rest == sketch{}
}
