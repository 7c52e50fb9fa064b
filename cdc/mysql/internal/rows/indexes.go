package rows

import "github.com/weir/weir/cdc/mysql/internal/tabledef"

// noteIndexes records which hidden columns the indexes may have, and whether the key's is in order.
func (l *Layout) noteIndexes(def *tabledef.Table) {
	key := def.KeyIndex()
	for i := range def.Indexes {
		index := &def.Indexes[i]
		hashed := l.mayBeHashed(def, index)
		if hashed {
			l.hashes++
		}
		for _, part := range index.Parts {
			if part.Column == "" {
				l.expressions++
			} else if index == key {
				l.columns[def.ColumnIndex(part.Column)].unordered = hashed || part.Prefix > 0
			}
		}
	}
}

// mayBeHashed reports whether MariaDB may keep an index as a hash in a hidden column.
func (l *Layout) mayBeHashed(def *tabledef.Table, index *tabledef.Index) bool {
	// The longest keys of InnoDB and MyISAM, and the longest cell that is not a string.
	const innoDBBytes, otherBytes, numberBytes = 3072, 1000, 30
	if !index.Unique || index.Name == tabledef.PrimaryIndex {
		return false
	}
	bytes := 0
	for _, part := range index.Parts {
		i := def.ColumnIndex(part.Column)
		if i < 0 {
			continue
		}
		c, length := &l.columns[i], part.Prefix
		switch {
		case c.class != classText && c.class != classBytes && c.class != classSpatial:
			length = numberBytes
		case length == 0 && c.wire != wireChar && c.wire != wireVarchar:
			return true
		case length == 0:
			length = c.def.Length
		}
		if c.class == classText {
			length *= c.charset.MaxBytes
		}
		bytes += length
	}
	return index.Hashed || bytes > innoDBBytes || bytes > otherBytes && def.Engine != "innodb" && def.Engine != ""
}
