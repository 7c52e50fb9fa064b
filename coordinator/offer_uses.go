package coordinator

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// use is a value of a pipeline, with all that decides where it is sent. Equal uses give away the same.
type use struct{ path, text, sentTo string }

// usesOf leaves out the steps, in which nothing is expanded. A named source's paths are as if it were the only one.
func usesOf(pipeline map[string]any) (all []use) {
	rest := map[string]any{}
	maps.Copy(rest, pipeline)
	delete(rest, "derive")
	delete(rest, "sources")
	delete(rest, "outputs")
	all = outputUses(pipeline)
	views := sourcesIn(pipeline)
	for _, name := range slices.Sorted(maps.Keys(views)) {
		if view, _ := views[name].(map[string]any); name != "" {
			all = append(all, usesOf(view)...)
		}
	}
	source, _ := pipeline["source"].(map[string]any)
	source = maps.Clone(source)
	delete(source, "servers")
	rest["source"] = source
	eachText("", rest, func(path, text string) {
		if !strings.HasPrefix(path, "tables.steps.") {
			all = append(all, use{path, text, destination(pipeline, path)})
		}
	})
	for _, server := range serversOf(pipeline) {
		eachText("source.servers", server, func(path, text string) { all = append(all, use{path, text, serverDestination(server)}) })
	}
	return all
}

// destination tells the servers that may come to see the value at a path, and how the way to them is protected.
func destination(pipeline any, path string) string {
	pipeline, path = withinSource(pipeline, path)
	switch {
	case path == "mask_key":
		return "" // It never leaves the node.
	case modelDestination(pipeline, path) != "":
		return modelDestination(pipeline, path)
	case strings.HasPrefix(path, "source.registry."):
		return valuesAt(pipeline, "source.registry.url", "source.registry.ca")
	}
	all := []string{kindOf(pipeline), polledHost(pipeline), valuesAt(pipeline,
		"source.mysql", "source.failover", "source.reread.replica", "source.kafka.brokers", "source.kafka.tls", "source.kafka.sasl.mechanism",
		"source.files.match", // It decides which of a folder's files are given away.
	)}
	for _, server := range serversOf(pipeline) {
		all = append(all, serverDestination(server))
	}
	for name, view := range sourcesIn(pipeline) {
		if name != "" {
			all = append(all, destination(view, "source"))
			slices.Sort(all)
		}
	}
	return asJSON(all)
}

func serverDestination(server any) string { return valuesAt(server, "mysql", "failover", "replica") }

func serversOf(pipeline any) []any {
	holder, key := holderOf(pipeline, "source.servers")
	servers, _ := holder[key].([]any)
	return servers
}

func valuesAt(written any, paths ...string) string {
	values := make([]any, len(paths))
	for i, path := range paths {
		holder, key := holderOf(written, path)
		values[i] = holder[key]
	}
	return asJSON(values)
}

func asJSON(written any) string {
	text, _ := json.Marshal(written) // It is maps, lists and scalars.
	return string(text)
}

// lend puts the secrets that are written in the pipeline's file into a version, wherever that sends them to the same servers.
func (p Pipeline) lend(keys map[string]any) {
	own := p.written.Written
	// Each is decided before any is put in, since a password is part of an address.
	var loans []func()
	for path, secret := range p.secrets.values {
		if holder, key := holderOf(keys, path); holder != nil && holder[key] == nil && holder[key+"_file"] == nil && destination(keys, path) == destination(own, path) {
			loans = append(loans, func() { holder[key] = secret })
		}
	}
	lendAddress := func(to any) {
		login, _ := to.(map[string]any)
		if address, _ := login["mysql"].(string); p.secrets.addresses[address] != "" {
			loans = append(loans, func() { login["mysql"] = p.secrets.addresses[address] })
		}
	}
	for name, view := range sourcesIn(keys) {
		lender := sourcesIn(own)[name]
		if holder, key := holderOf(view, "source"); destination(view, "source.mysql") == destination(lender, "source.mysql") {
			lendAddress(holder[key])
		}
		for _, server := range serversOf(view) {
			for _, ownServer := range serversOf(lender) {
				if serverDestination(server) == serverDestination(ownServer) {
					lendAddress(server)
				}
			}
		}
	}
	for _, loan := range loans {
		loan()
	}
}
