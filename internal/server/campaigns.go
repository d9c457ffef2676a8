package server

import (
	"io"
	"net/http"
	"path"
	"slices"

	goqr "github.com/piglig/go-qr"

	"steward/internal/jobs/lottery"
	"steward/internal/message"
	"steward/internal/table"
)

func (p lotteryPages) picture(r *request) error {
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	return sendPicture(r, p.Lotteries, l)
}

func (p lotteryPages) setPicture(r *request) error {
	_, content := r.file()
	return p.toLottery(r, atField("picture", p.Lotteries.SetPicture(r.ctx, r.by, r.ref(), content)), "lottery.picture_saved")
}

func (p lotteryPages) removePicture(r *request) error {
	return p.toLottery(r, p.Lotteries.SetPicture(r.ctx, r.by, r.ref(), nil), "lottery.picture_removed")
}

// qrCode is large enough to print on a poster.
func (p lotteryPages) qrCode(r *request) error {
	const pixelsPerModule, quietModules = 24, 4
	l, err := p.Lotteries.Get(r.ctx, r.ref())
	if err != nil {
		return err
	}
	base, err := p.Lotteries.BaseURL(r.ctx)
	if err != nil {
		return err
	}
	code, err := goqr.EncodeText(base+lottery.PublicPath(l), goqr.Medium)
	if err != nil {
		return err
	}
	image, err := code.ToPNGBytes(goqr.NewQrCodeImgConfig(pixelsPerModule, quietModules))
	if err != nil {
		return err
	}
	r.Response().Header().Set("Cache-Control", "private, max-age=60") // so that a page which keeps itself current does not flicker
	return r.Blob(http.StatusOK, "image/png", image)
}

func (p lotteryPages) exportClaims(r *request) error {
	l, err := p.Lotteries.Recorded(r.ctx, r.ref())
	if err != nil {
		return err
	}
	rows, err := p.Lotteries.ClaimRows(r.ctx, l, r.language)
	return r.downloadTable(message.New("lottery.claims_file", l.Name), rows, err)
}

// downloadTable takes its format from the path.
func (r *request) downloadTable(name message.Message, rows [][]string, err error) error {
	write, extension := table.WriteCSV, path.Ext(r.Path())
	if extension == ".xlsx" {
		write = table.WriteXLSX
	}
	return r.download(name, extension, err, func(w io.Writer) error { return write(w, slices.Values(rows)) })
}
