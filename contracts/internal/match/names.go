package match

import (
	"fmt"
	"slices"
	"strings"
)

// wording is what is left of two names once the words that they share are struck out.
type wording struct {
	same bool
	// shared counts the struck words that are no fillers, and loose those that were only akin.
	shared, loose int
	old, fresh    []string
}

func compareNames(old, fresh []string) wording {
	if len(old) > 0 && joinWords(old) == joinWords(fresh) {
		return wording{same: true}
	}
	w := wording{old: unglue(old, fresh)}
	w.fresh = unglue(fresh, w.old)
	w.strike(func(a, b string) bool { return a == b })
	exact := w.shared
	w.strike(akin)
	w.loose = w.shared - exact
	return w
}

// joinWords keeps numerals apart, since 1_12 is not 11_2.
func joinWords(words []string) string {
	var joined strings.Builder
	for _, word := range words {
		if isNumeral(word) {
			joined.WriteByte(' ')
		}
		joined.WriteString(word)
	}
	return joined.String()
}

func (w *wording) strike(alike func(a, b string) bool) {
	w.old = slices.DeleteFunc(w.old, func(word string) bool {
		at := slices.IndexFunc(w.fresh, func(other string) bool { return alike(word, other) })
		if at < 0 {
			return false
		}
		if !fillers[word] && !fillers[w.fresh[at]] {
			w.shared++
		}
		w.fresh = slices.Delete(w.fresh, at, at+1)
		return true
	})
}

// contrast says which words set the names against each other, if any do.
func (w wording) contrast() string {
	for _, a := range w.old {
		for _, b := range w.fresh {
			labels := isNumeral(a) && isNumeral(b) || len(a) == 1 && len(b) == 1
			if labels || opposed(a, b) {
				return fmt.Sprintf("one name says %q where the other says %q", a, b)
			}
		}
	}
	for _, word := range slices.Concat(w.old, w.fresh) {
		if w.shared > 0 && (negations[word] || isNumeral(word)) {
			return fmt.Sprintf("only one name says %q", word)
		}
	}
	return ""
}

func telling(words []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return fillers[word] }), " ")
}

func (w wording) evidence() evidence {
	if w.same {
		return evidence{odds: 6, says: "the names differ only in case and punctuation"}
	}
	if contrast := w.contrast(); contrast != "" {
		return evidence{odds: -0.5, doubt: true, says: contrast}
	}
	old, fresh := telling(w.old), telling(w.fresh)
	switch {
	case w.shared == 0:
		return evidence{says: "the names share no telling word"}
	case old == "" && fresh == "" && w.loose == 0:
		return evidence{odds: 3, says: "the names have the same telling words"}
	case old == "" && fresh == "":
		return evidence{odds: 2.5, says: "the names have forms of the same words"}
	case old == "" || fresh == "":
		return evidence{odds: 1.5, says: fmt.Sprintf("one name is the other with %q", old+fresh)}
	}
	return evidence{odds: 0.8, hint: 0.8, says: fmt.Sprintf("the names are alike but for %q and %q", old, fresh)}
}

// Embedder gives texts of like meaning vectors of length 1 that point the same way.
type Embedder interface {
	Embed(text string) []float32
}

// meanings remembers what an Embedder said.
type meanings struct {
	model   Embedder
	vectors map[string][]float32
}

const (
	// maxEmbedded bounds the time that a model takes for one match, at some 40 ms a text.
	maxEmbedded = 400
	// unrelated is the similarity that any two words may have.
	unrelated = 0.35
)

// evidence compares what the names do not share, since any two that share a word are near in meaning.
func (m meanings) evidence(w wording) evidence {
	old, fresh := telling(w.old), telling(w.fresh)
	if m.model == nil || old == "" || fresh == "" || w.contrast() != "" {
		return evidence{}
	}
	a, b := m.vector(old), m.vector(fresh)
	if a == nil || b == nil {
		return evidence{}
	}
	similarity := 0.0
	for i := range a {
		similarity += float64(a[i]) * float64(b[i])
	}
	if !(similarity > unrelated) {
		return evidence{}
	}
	// A model finds "vendor" almost as near to "customer" as "client".
	odds := min(1.5, 5*(similarity-unrelated))
	return evidence{odds: odds, hint: odds / 2, says: fmt.Sprintf("the model finds %q near %q in meaning (%.2f)", fresh, old, similarity)}
}

func (m meanings) vector(text string) []float32 {
	if m.vectors[text] == nil && len(m.vectors) < maxEmbedded {
		m.vectors[text] = m.model.Embed(text)
	}
	return m.vectors[text]
}
