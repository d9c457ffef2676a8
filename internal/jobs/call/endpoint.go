package call

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"steward/internal/problem"
)

// An Endpoint is an application that calls may reach. Its address may hold credentials, so it reaches no page, log or table.
type Endpoint struct {
	Name string
	base *url.URL
}

// NewEndpoint reads an endpoint's address.
func NewEndpoint(name, address string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "" {
		return Endpoint{}, problem.Flag("endpoint", "The endpoint %q must be an http:// or https:// address, with no query.", name)
	}
	return Endpoint{name, u}, nil
}

// resolve returns the address of a path, which may have a query.
func (e Endpoint) resolve(path string) (*url.URL, error) {
	refusal := problem.Field("path", "call.bad_path")
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(path, "#") {
		return nil, refusal
	}
	u, err := url.Parse(e.base.String() + path)
	if err != nil || !e.contains(u) {
		return nil, refusal
	}
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

// contains reports whether an address is under the endpoint, however its server reads the path.
func (e Endpoint) contains(u *url.URL) bool {
	return u.Scheme == e.base.Scheme && u.Host == e.base.Host && strings.HasPrefix(u.EscapedPath()+"/", e.base.EscapedPath()+"/") && !climbs(u.Path)
}

var (
	// dotSegment also matches "..;" and "..\", which some servers take for "../".
	dotSegment = regexp.MustCompile(`(^|/)\.\.?($|[/;])|\\`)
	// escapes undoes one more level of escaping, as a proxy in front of the application may.
	escapes = strings.NewReplacer("%25", "%", "%2e", ".", "%2f", "/", "%5c", `\`, "%3b", ";")
)

func climbs(path string) bool {
	for path = strings.ToLower(path); !dotSegment.MatchString(path); {
		plainer := escapes.Replace(path)
		if plainer == path {
			return false
		}
		path = plainer
	}
	return true
}

// client follows a redirect only within the endpoint, and only with the same request: a POST turned into a GET would seem to succeed.
func (e Endpoint) client() *http.Client {
	const mostRedirects = 5
	return &http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		first := earlier[0]
		if len(earlier) > mostRedirects || !e.contains(next.URL) || next.Method != first.Method || first.ContentLength > 0 && next.Body == nil {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}
