package beacon

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"steward/internal/problem"
)

// A Client asks one relay about one chain. It trusts no round that it has not checked.
type Client struct{ url string }

// NewClient takes a chain's address. With none, every call fails.
func NewClient(address string) (Client, error) {
	u, err := url.Parse(address)
	if address != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return Client{}, problem.Flag("beacon", "--beacon must be the http:// or https:// address of a drand chain.")
	}
	return Client{strings.TrimRight(address, "/")}, nil
}

// Chain returns the chain at the address.
func (c Client) Chain(ctx context.Context) (Chain, error) {
	const scheme = "bls-unchained-g1-rfc9380"
	var info struct {
		Chain
		Scheme string `json:"schemeID"`
	}
	if err := c.get(ctx, "/info", &info); err != nil {
		return Chain{}, err
	}
	posing := strings.HasSuffix(c.url, Quicknet.Hash) && !info.IsQuicknet()
	if !info.Sound() || posing || info.Scheme != "" && info.Scheme != scheme {
		return Chain{}, problem.New(problem.Unavailable, "beacon.wrong_chain")
	}
	return info.Chain, nil
}

type round struct {
	Round     int64  `json:"round"`
	Signature string `json:"signature"`
}

// Signature returns a round's signature.
func (c Client) Signature(ctx context.Context, chain Chain, number int64) (string, error) {
	var answer round
	name := strconv.FormatInt(number, 10)
	if err := c.get(ctx, "/public/"+name, &answer); err != nil {
		return "", err
	}
	if !chain.Signed(number, answer.Signature) {
		return "", problem.New(problem.Unavailable, "beacon.wrong_signature", name)
	}
	return strings.ToLower(answer.Signature), nil
}

// Lead returns how far the chain is known to be ahead of this machine's clock, which is 0 unless that clock is slow.
func (c Client) Lead(ctx context.Context, chain Chain) time.Duration {
	var latest round
	if c.get(ctx, "/public/latest", &latest) != nil || !chain.Signed(latest.Round, latest.Signature) {
		return 0
	}
	return max(time.Until(chain.TimeOf(latest.Round)), 0)
}

func (c Client) get(ctx context.Context, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url+path, nil)
	if err != nil {
		return unreachable(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return unreachable(errors.New(response.Status))
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(answer); err != nil {
		return unreachable(err)
	}
	return nil
}

// unreachable keeps the cause out of its words, which the public page shows.
func unreachable(cause error) error {
	return problem.Wrap(cause, problem.Unavailable, "beacon.unreachable")
}
