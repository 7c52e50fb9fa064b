package coordinator

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/coordinator/internal/strictyaml"
)

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*\*?$`)

// Offer is what a pipeline that is sent to the API may use. Whoever has the admin token can send that anywhere.
type Offer struct {
	// Variables are names, or starts of names with a * after them.
	Variables []string `yaml:"variables"`
	// Files are files, folders and bucket prefixes.
	Files []string `yaml:"files"`
	// Models are the URLs of language models and the names of embedding models, each as a pipeline has to write it.
	Models []string `yaml:"models"`

	// ownVariables and ownFiles are the node's, which no pattern and no folder offers.
	ownVariables, ownFiles []string
}

func (l loader) settleOffer(config *Config, file strictyaml.Value) (err error) {
	offer, written := &config.Offer, file.Field("offer")
	if !l.withSources {
		*offer = Offer{}
		return nil
	}
	for i, pattern := range offer.Variables {
		if !variablePattern.MatchString(pattern) {
			return written.Field("variables").Item(i).Refuse("this is not a variable's name", `write one such as MYSQL_PASSWORD, without ${ }, or the start of some, such as "APP_*"`)
		}
	}
	for i, path := range offer.Files {
		if inBucket(path) {
			offer.Files[i] = strings.TrimSuffix(path, "/")
		} else if offer.Files[i], err = absolutePath(l.folder, path); err != nil {
			return refuse(written.Field("files").Item(i), err)
		}
	}
	sections, _ := file.Written.(map[string]any)
	for _, key := range []string{"api", "lake", "alerts"} {
		eachText(key, sections[key], func(_, text string) { offer.ownVariables = append(offer.ownVariables, variablesIn(text)...) })
	}
	own := []string{config.DataDir, config.Lake.Warehouse, config.Cluster.Certs, config.API.ReadTokenFile, config.API.AdminTokenFile}
	if l.path != "" {
		own = append(own, filepath.Join(l.folder, filepath.Base(l.path)))
	}
	if config.API.TLS != nil {
		own = append(own, config.API.TLS.Key)
	}
	if config.Lake.Catalog.Embedded() {
		own = append(own, config.Lake.Catalog.URL)
	}
	offer.ownFiles = slices.DeleteFunc(own, func(path string) bool { return path == "" })
	return nil
}

func (o Offer) hasVariable(name string) bool {
	return slices.ContainsFunc(o.Variables, func(pattern string) bool {
		start, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, start) && !slices.Contains(o.ownVariables, name)
	})
}

// hasFile takes a clean, absolute path, or a location in a bucket. It looks at the disk only within what is offered.
func (o Offer) hasFile(path string) bool {
	if inBucket(path) {
		return o.hasLocation(strings.TrimSuffix(path, "/"))
	}
	if !slices.ContainsFunc(o.Files, func(offered string) bool { return within(offered, path) }) {
		return false
	}
	target := followLinks(path)
	return !throughLink(target) &&
		slices.ContainsFunc(o.Files, func(offered string) bool { return !inBucket(offered) && within(followLinks(offered), target) }) &&
		!slices.ContainsFunc(o.ownFiles, func(own string) bool { return !inBucket(own) && overlap(followLinks(own), target) })
}

func (o Offer) hasLocation(location string) bool {
	// A store, or a proxy in front of it, may resolve these.
	_, key, _ := strings.Cut(location, "://")
	if strings.ContainsAny(key, `%\#?`) || slices.ContainsFunc(strings.Split(key, "/"), func(part string) bool { return strings.Trim(part, ".") == "" }) {
		return false
	}
	return slices.ContainsFunc(o.Files, func(offered string) bool { return within(offered, location) }) &&
		!slices.ContainsFunc(o.ownFiles, func(own string) bool { return overlap(own, location) })
}

func inBucket(path string) bool { return strings.Contains(path, "://") }

// within goes by the text alone.
func within(folder, path string) bool {
	return inBucket(folder) == inBucket(path) && strings.HasPrefix(filepath.ToSlash(path)+"/", strings.TrimSuffix(filepath.ToSlash(folder), "/")+"/")
}

func overlap(a, b string) bool { return within(a, b) || within(b, a) }

// throughLink finds the link that followLinks has left, since it leads to nothing yet.
func throughLink(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Lstat(path); err == nil {
			return info.Mode()&os.ModeSymlink != 0
		}
	}
	return false
}

func variablesIn(text string) (names []string) {
	for _, match := range dollarBrace.FindAllString(text, -1) {
		if strings.HasSuffix(match, "}") {
			names = append(names, match[2:len(match)-1])
		}
	}
	return names
}

// eachText visits the values below a key, in order. A path is keys, joined by dots.
func eachText(path string, written any, visit func(path, text string)) {
	switch written := written.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(written)) {
			eachText(strings.TrimPrefix(path+"."+key, "."), written[key], visit)
		}
	case []any:
		for _, item := range written {
			eachText(path, item, visit)
		}
	case nil:
	default:
		visit(path, fmt.Sprint(written))
	}
}
