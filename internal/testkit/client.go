package testkit

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
)

// Client calls an admin over HTTP. It keeps cookies and follows no redirect.
type Client struct {
	URL, Token string
	Header     http.Header

	tb   testing.TB
	http *http.Client
}

// Reply is an answer, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

func (r Reply) String() string { return r.Body }

// NewClient returns a client, with an API token or without.
func NewClient(tb testing.TB, address, token string) *Client {
	return &Client{URL: address, Token: token, Header: http.Header{}, tb: tb, http: &http.Client{
		Jar: Must(cookiejar.New(nil))(tb), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Send makes a request such as "GET /runs". The body is nil, a form, a reader, JSON text, or a value to encode as JSON.
func (c *Client) Send(route string, body any) Reply {
	c.tb.Helper()
	var content io.Reader
	contentType := "application/json"
	switch b := body.(type) {
	case nil:
	case url.Values:
		content, contentType = strings.NewReader(b.Encode()), "application/x-www-form-urlencoded"
	case io.Reader:
		content, contentType = b, "application/octet-stream"
	case string:
		content = strings.NewReader(b)
	default:
		content = bytes.NewReader(Must(json.Marshal(b))(c.tb))
	}
	method, path, _ := strings.Cut(route, " ")
	request := Must(http.NewRequestWithContext(c.tb.Context(), method, c.URL+path, content))(c.tb)
	request.Header.Set("Content-Type", contentType)
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	maps.Copy(request.Header, c.Header)
	response, err := c.http.Do(request)
	OK(c.tb, err)
	defer response.Body.Close()
	return Reply{response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body))(c.tb))}
}

// Want is Send for a request that must not be refused.
func (c *Client) Want(route string, body any) Reply {
	c.tb.Helper()
	reply := c.Send(route, body)
	if reply.Status >= http.StatusBadRequest {
		c.tb.Fatalf("%s answered %d: %.3000s", route, reply.Status, reply.Body)
	}
	return reply
}

// SignIn starts a session.
func (c *Client) SignIn(name, password string) *Client {
	c.tb.Helper()
	c.Want("POST /signin", url.Values{"name": {name}, "password": {password}})
	return c
}

// Call makes an API call that must work, and decodes its answer.
func Call[R any](c *Client, route string, body any) (answer R) {
	c.tb.Helper()
	OK(c.tb, json.Unmarshal([]byte(c.Want(strings.Replace(route, " ", " /api/v1", 1), body).Body), &answer))
	return answer
}
