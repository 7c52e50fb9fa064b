package coordinator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// sentVersion reads a spec that came through the API. It may use what this node offers, and what the node's
// file has for the pipeline for as long as that goes to the same servers. No refusal tells whether a
// variable or a file exists.
func (c *Config) sentVersion(name string, spec json.RawMessage) (Pipeline, error) {
	own, inFile := c.own(name)
	if inFile && bytes.Equal(spec, own.spec) || !c.loader.withSources { // Without a source, nothing is sent anywhere.
		return c.loader.otherVersion(own, spec)
	}
	keys, err := writtenIn(spec)
	if err != nil {
		return Pipeline{}, err
	}
	if keys["name"] != name {
		return Pipeline{}, &cdc.Problem{Cause: "what was sent is not named " + name, Remedy: "write the same name in the pipeline and in the URL, without variables", Permanent: true}
	}
	if err := refuseSecrets(keys); err != nil {
		return Pipeline{}, err
	}
	ownKeys, _ := own.written.Written.(map[string]any)
	kept, confine := map[use]bool{}, false
	for _, u := range usesOf(ownKeys) {
		kept[u] = true
	}
	for _, u := range slices.DeleteFunc(usesOf(keys), func(u use) bool { return kept[u] }) {
		if err := c.checkUse(u); err != nil {
			return Pipeline{}, err
		}
		confine = confine || u.path == "source.files.path"
	}
	own.lend(keys)
	version, err := c.loader.version(keys, spec)
	for _, part := range version.parts() {
		if files := part.Source.Stream.Files; files != nil && confine {
			files.FollowLinksIf(c.Offer.hasFile)
		}
	}
	return version, err
}

// own returns the file's pipeline of a name, or else one that has only the name and the defaults.
func (c *Config) own(name string) (_ Pipeline, inFile bool) {
	if i := slices.IndexFunc(c.Pipelines, func(p Pipeline) bool { return p.Name == name && !p.onlyInLake }); i >= 0 {
		return c.Pipelines[i], true
	}
	bare := Pipeline{Name: name, CommitInterval: defaultCommitInterval, TakeoverAfter: defaultTakeoverAfter, onlyInLake: true}
	_ = settleMaintenance(&bare, bare.written) // The defaults are valid.
	return bare, false
}

// refuseSecrets finds what specOf would leave out.
func refuseSecrets(pipeline any) (err error) {
	found := func(what, example string) {
		err = &cdc.Problem{
			Cause:  what + " is written out, and a pipeline that is sent to a node holds only references to secrets",
			Remedy: "write " + example + " and set that variable on every node, under offer.variables; or leave it out, to use the one in the nodes' own files", Permanent: true,
		}
	}
	eachAddress(pipeline, func(address string) string {
		if withoutPassword(address) != address {
			found("a MySQL password", "mysql://user:${MYSQL_PASSWORD}@host")
		}
		return address
	})
	for _, path := range secretKeysOf(pipeline) {
		holder, key := holderOf(pipeline, path)
		if _, several := holder[key].(map[string]any); several && holdsSecret(holder[key]) {
			found("a value of "+path, `each as "${NAME}" or "Bearer ${NAME}"`)
		} else if holdsSecret(holder[key]) {
			found(path, `"${NAME}"`)
		}
	}
	return err
}

func notOffered(u use, what, list string) error {
	return &cdc.Problem{
		Cause:  fmt.Sprintf("%s uses %s, which this node does not offer", u.path, what),
		Remedy: "list it under offer." + list + " in every node's file; without that, a pipeline keeps only what that file has for it, and only with the same servers", Permanent: true,
	}
}

func (c *Config) checkUse(u use) error {
	for _, name := range variablesIn(u.text) {
		if !c.Offer.hasVariable(name) {
			return notOffered(u, "the variable "+name, "variables")
		}
	}
	offered := c.fileRules()[u.path]
	if offered == nil {
		return cmp.Or(c.checkModelUse(u), checkOutputUse(u))
	}
	// What cannot be expanded is refused when the version is read.
	if text, err := c.loader.expand("pipelines."+u.path, u.text); err == nil && !offered(text) {
		return notOffered(u, "a path", "files")
	}
	return nil
}

// fileRules has each key that can name a file, with what says whether a value of it is offered.
func (c *Config) fileRules() map[string]func(text string) bool {
	return map[string]func(string) bool{
		"source.mysql": c.offersCA, "source.servers.mysql": c.offersCA, "source.binlog_files": c.offersGlob,
		"source.password_file": c.offersPath, "source.servers.password_file": c.offersPath, "source.kafka.sasl.password_file": c.offersPath,
		"source.kafka.tls.ca": c.offersPath, "source.kafka.tls.cert": c.offersPath, "source.kafka.tls.key": c.offersPath,
		"source.registry.ca": c.offersPath, "source.files.path": c.offersPath,
		"outputs.kafka.tls.ca": c.offersPath, "outputs.kafka.tls.cert": c.offersPath, "outputs.kafka.tls.key": c.offersPath, "outputs.kafka.sasl.password_file": c.offersPath,
	}
}

func (c *Config) offersPath(text string) bool {
	if inBucket(text) {
		return c.Offer.hasFile(text)
	}
	path, err := absolutePath(c.loader.folder, text)
	return err == nil && c.Offer.hasFile(path)
}

func (c *Config) offersCA(address string) bool {
	_, query, _ := strings.Cut(address, "?")
	options, err := url.ParseQuery(query)
	paths := options["tls_ca"]
	return err == nil && len(paths) == 0 || err == nil && len(paths) == 1 && !inBucket(paths[0]) && c.offersPath(paths[0])
}

// offersGlob takes wildcards in a file's name only, since one in a folder's could match a link, and so tell what lies beyond that.
func (c *Config) offersGlob(text string) bool {
	if strings.ContainsAny(filepath.ToSlash(filepath.Dir(text)), `*?[\`) || inBucket(text) || !c.offersPath(text) {
		return false
	}
	pattern, _ := absolutePath(quoteGlob(c.loader.folder), text) // It has just passed.
	matches, _ := filepath.Glob(pattern)                         // A broken one matches nothing.
	return !slices.ContainsFunc(matches, func(path string) bool { return !c.Offer.hasFile(path) })
}
