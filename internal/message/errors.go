package message

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"reflect"
	"strconv"
	"strings"
	"syscall"
)

// Of returns what an error says. A fault of the network or of JSON is put into plain words, as a clause.
// Any other that has no message of its own gives its text.
func Of(err error) Message {
	if err == nil {
		return ""
	}
	var speaker Speaker
	if errors.As(err, &speaker) {
		return speaker.Says()
	}
	if plain := ofNetwork(err); plain != "" {
		return plain
	}
	if plain := ofJSON(err); plain != "" {
		return plain
	}
	return Text(strings.ReplaceAll(err.Error(), "\n", "; "))
}

// Sentence is Of for an error that stands alone, and not inside another message.
func Sentence(err error) Message {
	var speaker Speaker
	if plain := ofNetwork(err); plain != "" && !errors.As(err, &speaker) {
		return New("fault.connection", plain)
	}
	return Of(err)
}

func ofNetwork(err error) Message {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return New("fault.no_host", lookup.Name)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return New("fault.certificate", strings.TrimPrefix(certificate.Err.Error(), "x509: "))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "fault.not_tls"
	}
	network, isNetwork := errors.AsType[net.Error](err)
	operation, isOperation := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || isNetwork && network.Timeout():
		return "fault.timeout"
	case errors.Is(err, syscall.ECONNREFUSED) || isOperation && errors.Is(err, syscall.ENOENT):
		return "fault.refused"
	case errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH):
		return "fault.no_route"
	case isOperation && operation.Op == "remote error":
		return New("fault.tls_refused", strings.TrimPrefix(operation.Err.Error(), "tls: "))
	case isOperation && operation.Op == "dial":
		return New("fault.no_connection", operation.Err.Error())
	case isOperation || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return "fault.closed"
	}
	return ""
}

func ofJSON(err error) Message {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return New("fault.not_json", syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return ofMismatch(strings.Split(mismatch.Field, "."), jsonType(mismatch.Type))
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown { // it has no type of its own
		return New("fault.unknown_field", name)
	}
	return ""
}

// ofMismatch says which type is wanted at the end of a path of fields and positions.
func ofMismatch(path []string, wanted Message) Message {
	last := path[len(path)-1]
	if last == "" {
		return New("fault.wrong_value", wanted)
	}
	if position, err := strconv.Atoi(last); err == nil && len(path) > 1 {
		return New("fault.wrong_item", path[len(path)-2], wanted, position+1)
	}
	return New("fault.wrong_field", last, wanted)
}

func jsonType(t reflect.Type) Message {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return "fault.text"
	case t.Kind() == reflect.Bool:
		return "fault.boolean"
	case t.Kind() == reflect.Slice:
		return "fault.list"
	case zero.CanInt() || zero.CanUint():
		return "fault.whole_number"
	case zero.CanFloat():
		return "fault.number"
	}
	return "fault.object"
}
