package sketch

// readBytes is how much of each end of a text is looked at.
const readBytes = 48

// hashOf is FNV-1a, cut to what a float64 holds. Hashes are stored, so it must not change.
func hashOf(text string) float64 {
	hash := uint64(14695981039346656037)
	for i := 0; i < len(text); i++ {
		if i == readBytes {
			i = max(i, len(text)-readBytes)
		}
		hash = (hash ^ uint64(text[i])) * 1099511628211
	}
	return float64((hash ^ hash>>32) & (1<<52 - 1))
}

// Shape is how a text starts, in up to six signs: 9 for digits, A for capitals, a for other letters, and
// punctuation as it is. Words in a row are one. So AB-1234 is A-9, and New York is Aa.
type Shape uint64

func shapeOf(text string) (shape Shape) {
	var last byte
	for i := 0; i < min(len(text), readBytes) && shape < 1<<40; i++ {
		sign := text[i]
		switch {
		case sign >= '0' && sign <= '9':
			sign = '9'
		case sign >= 'a' && sign <= 'z', sign >= 0x80:
			sign = 'a'
		case sign >= 'A' && sign <= 'Z' && last != 'a':
			sign = 'A'
		case sign >= 'A' && sign <= 'Z', sign <= ' ' && (last == 'a' || last == 'A'):
			continue
		case sign <= ' ':
			sign = ' '
		}
		if sign != last {
			shape, last = shape<<8|Shape(sign), sign
		}
	}
	return shape
}

func (s Shape) String() (text string) {
	for ; s > 0; s >>= 8 {
		text = string(rune(s&0xff)) + text
	}
	return text
}
