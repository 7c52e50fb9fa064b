package coordinator

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// settleFiles lends files the lake's credentials, and keeps Weir from ingesting what it writes.
func (l loader) settleFiles(source *stream.Config, written strictyaml.Value) error {
	if source.Files == nil {
		return nil
	}
	folder := strings.TrimSuffix(source.Files.Path, "/") + "/"
	for _, own := range []string{l.lake.Warehouse, l.dataDir} {
		local := !source.Files.Remote() && !strings.Contains(own, "://")
		if strings.HasPrefix(own+"/", folder) || local && folderHolds(folder, own) {
			return written.Field("files").Field("path").Refuse("this holds Weir's own files, in "+own, "give the files a folder of their own")
		}
	}
	*source = source.WithBuckets(l.lake.Objects())
	return nil
}

var onlySchemeAndReferences = regexp.MustCompile(`^([A-Za-z]+ )?(` + variableReference + `)+$`)

// holdsSecret reports whether what is written at one of secretKeys is more than the names of variables.
func holdsSecret(written any) bool {
	values, isMap := written.(map[string]any)
	for _, value := range values {
		if text, _ := value.(string); !onlySchemeAndReferences.MatchString(text) {
			return true
		}
	}
	text, _ := written.(string)
	return !isMap && written != nil && !onlyReferences.MatchString(text)
}

// polledHost returns the scheme and host that a pipeline's keys have it poll, or all that is written if that does not show.
func polledHost(pipeline any) string {
	holder, key := holderOf(pipeline, "source.poll.url")
	written, _ := holder[key].(string)
	if address, err := url.Parse(written); err == nil && address.Host != "" {
		return address.Scheme + "://" + address.Host
	}
	return written
}
