package match

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

const (
	maxNameRunes = 256
	maxWords     = 24
)

var (
	symbolWords = map[rune]string{'%': "percent", '#': "number", '&': "and", '+': "plus", '$': "dollars", '<': "under", '>': "over"}

	// Fillers join words or tell a value's type. They say little of what a column is about.
	fillers = wordSet("a an the of in on at by for and is has was id identifier key uuid code name date time timestamp " +
		"datetime ts dt number num nr no n count cnt value val flag text str")

	// A name that gains or loses one of these means something else.
	negations = wordSet("not non un dis anti ex excluding without prev previous prior last next old adj adjusted avg mean median min max")

	// Two names that take different words from one line mean different things, however alike the rest.
	contrasts = wordSets(`start begin end finish stop
		first middle last second third
		min minimum max maximum avg mean median sum
		low lo lower high hi upper
		open close
		from to
		in out
		input output
		source src origin destination dest dst target
		sender recipient receiver
		before after pre post
		old new prev previous next current
		created updated modified deleted
		departure dep arrival arr
		pickup dropoff
		billing shipping
		buy buyer sell seller bid ask
		debit credit
		net gross
		actual expected predicted planned
		home away visitor
		win wins won winner loss losses lost loser
		male men female women
		left right top bottom
		north south east west
		lat latitude lon lng long longitude
		width height length depth
		year month week day hour minute
		dollars usd cents eur gbp
		parent child`)
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func wordSets(lines string) (sets []map[string]bool) {
	for line := range strings.Lines(lines) {
		sets = append(sets, wordSet(line))
	}
	return sets
}

// splitName gives the words of a name in lower case, whichever convention joins them.
func splitName(name string) []string {
	runes := []rune(name)
	runes = runes[:min(len(runes), maxNameRunes)]
	var spaced strings.Builder
	for i, r := range runes {
		if !unicode.In(r, unicode.L, unicode.N, unicode.M) {
			spaced.WriteString(" " + symbolWords[r] + " ")
			continue
		}
		if i > 0 {
			previous := runes[i-1]
			startsWord := unicode.IsLower(previous) || startsLower(runes[i+1:])
			if unicode.IsDigit(r) != unicode.IsDigit(previous) || unicode.IsUpper(r) && startsWord {
				spaced.WriteByte(' ')
			}
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	words := strings.Fields(spaced.String())
	return words[:min(len(words), maxWords)]
}

// startsLower does not count the plural of an acronym, as in "IDs".
func startsLower(rest []rune) bool {
	lower := func(at int) bool { return at < len(rest) && unicode.IsLower(rest[at]) }
	return lower(0) && (rest[0] != 's' || lower(1))
}

// unglue splits words where the other name shows a seam: "zipcode" beside "zip", or "dob" beside "date of birth".
func unglue(words, others []string) (split []string) {
	for _, word := range words {
		split = append(split, seams(word, others)...)
	}
	return split
}

func seams(word string, others []string) []string {
	if slices.Contains(others, word) || slices.ContainsFunc(others, func(other string) bool { return opposed(word, other) }) {
		return []string{word}
	}
	if letters := []rune(word); len(letters) > 1 && !fillers[word] {
		for at := 0; at+len(letters) <= len(others); at++ {
			run := others[at : at+len(letters)]
			if slices.EqualFunc(letters, run, func(r rune, other string) bool { return strings.HasPrefix(other, string(r)) }) {
				return run
			}
		}
	}
	for _, other := range others {
		if len(other) < 3 || len(word) < len(other)+2 {
			continue
		}
		if rest, found := strings.CutSuffix(word, other); found {
			return append(seams(rest, others), other)
		}
		// A word that is only the start of a longer one is an abbreviation.
		if rest, found := strings.CutPrefix(word, other); found && (fillers[rest] || slices.Contains(others, rest)) {
			return []string{other, rest}
		}
	}
	return []string{word}
}

func opposed(a, b string) bool {
	return slices.ContainsFunc(contrasts, func(set map[string]bool) bool { return set[a] && set[b] })
}

// akin reports whether two different words may be forms of one: shortened, inflected or misspelled.
func akin(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	common := 0
	for common < len(a) && a[common] == b[common] {
		common++
	}
	switch {
	case common == 0 || isNumeral(a):
		return false
	case common >= 5 && common >= len(a)-2, len(a) >= 6 && levenshtein.ComputeDistance(a, b) == 1:
		return true
	}
	return len(a) >= 2 && (common == len(a) || len(a) <= 5) && within(a, b)
}

// within reports whether long has the letters of short in order.
func within(short, long string) bool {
	for _, r := range short {
		_, rest, found := strings.Cut(long, string(r))
		if !found {
			return false
		}
		long = rest
	}
	return true
}

func isNumeral(word string) bool { return word[0] >= '0' && word[0] <= '9' }
