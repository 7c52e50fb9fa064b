package embed

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	firstToken, lastToken, unknownToken = "[CLS]", "[SEP]", "[UNK]"
	// maxWordRunes is BERT's own limit, past which a word is unknown.
	maxWordRunes = 100
)

// vocabulary numbers the pieces of words. One that continues a word starts with ##.
type vocabulary map[string]int

func parseVocabulary(text string, size int) (vocabulary, error) {
	v := vocabulary{}
	id := 0
	for line := range strings.Lines(text) {
		if id == size {
			return nil, fmt.Errorf("%s has more than the model's %d words", vocabularyFile, size)
		}
		v[strings.TrimRight(line, "\r\n")] = id
		id++
	}
	for _, token := range []string{firstToken, lastToken, unknownToken} {
		if _, found := v[token]; !found {
			return nil, fmt.Errorf("%s lacks %s", vocabularyFile, token)
		}
	}
	return v, nil
}

// tokenize is BERT's uncased tokenizer, except that no text spells a special token.
func (v vocabulary) tokenize(text string) []int {
	ids := []int{v[firstToken]}
	for word := range strings.FieldsSeq(normalize(text)) {
		if ids = append(ids, v.pieces(word)...); len(ids) >= maxTokens-1 {
			ids = ids[:maxTokens-1]
			break
		}
	}
	return append(ids, v[lastToken])
}

// pieces takes the longest known piece again and again.
func (v vocabulary) pieces(word string) (ids []int) {
	if utf8.RuneCountInString(word) > maxWordRunes {
		return []int{v[unknownToken]}
	}
	for mark := ""; word != ""; mark = "##" {
		end := len(word)
		for ; end > 0; end-- {
			if id, found := v[mark+word[:end]]; found {
				ids = append(ids, id)
				break
			}
		}
		if end == 0 {
			return []int{v[unknownToken]}
		}
		word = word[end:]
	}
	return ids
}

// normalize drops case, accents and control characters, and makes a word of each punctuation mark and ideograph.
func normalize(text string) string {
	var plain strings.Builder
	for _, r := range norm.NFD.String(text) {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			plain.WriteByte(' ')
		case r == utf8.RuneError || unicode.In(r, unicode.C, unicode.Mn):
		case unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) || unicode.Is(ideographs, r):
			plain.WriteString(" " + string(r) + " ")
		default:
			plain.WriteRune(unicode.ToLower(r))
		}
	}
	return plain.String()
}

// ideographs are the blocks that BERT counts as Chinese.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1}},
}
