package coordinator

import (
	"net/url"
	"strings"

	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// cutUserinfo splits a URL as it is written, variables and all, around its user and password. The
// three parts make up the whole.
func cutUserinfo(written string) (scheme, userinfo, rest string) {
	end := strings.LastIndexByte(written, '@')
	if end < 0 {
		return "", "", written
	}
	start := 0
	if colon := strings.IndexByte(written[:end], ':'); colon >= 0 && strings.HasPrefix(written[colon:], "://") {
		start = colon + len("://")
	}
	return written[:start], written[start:end], written[end:]
}

// expandURL is expandVariables for a URL. Values that go into the user or password are escaped.
func expandURL(written string, lookup func(string) (string, bool)) (string, error) {
	scheme, userinfo, rest := cutUserinfo(written)
	// A URL parser would take what follows for a path or an option, and might then show it.
	if strings.ContainsAny(userinfo, "/?#") {
		return "", &strictyaml.Error{
			Cause:  "the URL has a /, ? or # before its last @",
			Remedy: "put the password in a variable, as in mysql://user:${MYSQL_PASSWORD}@host:3306, and write an @ after the host as %40",
		}
	}
	scheme, err := expandVariables(scheme, lookup)
	if err != nil {
		return "", err
	}
	userinfo, err = expandVariables(userinfo, func(name string) (string, bool) {
		value, ok := lookup(name)
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), ok
	})
	if err != nil {
		return "", err
	}
	// What $${ leaves in a password is not legal in a URL as it stands.
	userinfo = strings.NewReplacer("{", "%7B", "}", "%7D").Replace(userinfo)
	rest, err = expandVariables(rest, lookup)
	return scheme + userinfo + rest, err
}

// withoutPassword removes a URL's password unless it is nothing but references to variables.
func withoutPassword(written string) string {
	scheme, userinfo, rest := cutUserinfo(written)
	user, password, _ := strings.Cut(userinfo, ":")
	if onlyReferences.MatchString(password) {
		return written
	}
	return scheme + user + rest
}

// withAbsoluteCA starts a relative tls_ca at folder. A broken URL is left to the source's own check.
func withAbsoluteCA(folder, address string) (string, error) {
	base, query, _ := strings.Cut(address, "?")
	options, err := url.ParseQuery(query)
	if err != nil || len(options["tls_ca"]) != 1 || options.Get("tls_ca") == "" {
		return address, nil //nolint:nilerr // As the comment says.
	}
	path, err := absolutePath(folder, options.Get("tls_ca"))
	options.Set("tls_ca", path)
	return base + "?" + options.Encode(), err
}
