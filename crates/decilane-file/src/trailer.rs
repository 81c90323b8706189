//! The end of a file: its type, its layout, where its segments lie, and the postscript that finds
//! those.

use std::sync::Arc;

use decilane_dtype::{Result, bail, error};
use decilane_serde::ArrayNode;
use decilane_serde::internal::{ArrayNodeInternals, WireType};
use flatbuffers::{FlatBufferBuilder, Follow, Verifiable, VerifierOptions, WIPOffset};

use crate::checksums::{self, Checksums, checksum};
use crate::generated as wire;
use crate::layout::Layout;
use crate::segments::{Segment, Source};
use crate::statistics::ColumnTotals;

pub(crate) const MAGIC: [u8; 4] = *b"VTXF";
const VERSION: u16 = 1;
/// The version, the length of the postscript and the magic.
const END_LEN: u32 = 8;
const MAX_LAYOUT_DEPTH: usize = 64;

#[derive(Debug)]
pub(crate) struct Trailer {
    pub(crate) stored: WireType,
    pub(crate) layout: Layout,
    pub(crate) array_ids: Vec<Arc<str>>,
    pub(crate) segments: Vec<Segment>,
}

/// Tables may be shared, so the limits on what a buffer unfolds into grow only with its size.
fn verified<'a, T: Follow<'a> + Verifiable + 'a>(bytes: &'a [u8], what: &str) -> Result<T::Inner> {
    let limits = VerifierOptions {
        max_depth: MAX_LAYOUT_DEPTH,
        max_tables: bytes.len() / 4,
        max_apparent_size: bytes.len().saturating_mul(16),
        ..VerifierOptions::default()
    };
    flatbuffers::root_with_opts::<T>(&limits, bytes)
        .map_err(|_| error!(InvalidData, "the file's {what} is damaged, or nested too deeply"))
}

impl Trailer {
    pub(crate) fn read(source: &Source) -> Result<Self> {
        let postscript = source.read(find_postscript(source)?)?;
        let postscript = verified::<wire::Postscript<'_>>(&postscript, "postscript")?;
        let sums = read_checksums(source, postscript)?;
        let read = |locator: Option<wire::Locator<'_>>, what, sum: fn(&Checksums) -> u32| {
            let locator = locator.ok_or_else(|| error!(InvalidData, "the file has no {what}"))?;
            source.read(segment_of(locator, sums.as_ref().map(sum))?)
        };
        let footer = read(postscript.footer(), "footer", |sums| sums.footer)?;
        let layout = read(postscript.layout(), "layout", |sums| sums.layout)?;
        let footer = verified::<wire::Footer<'_>>(&footer, "footer")?;
        let [array_ids, layout_ids] = [footer.array_ids(), footer.layout_ids()]
            .map(|ids| Vec::from_iter(ids.unwrap_or_default().iter().map(|id| Arc::from(id.id()))));
        let stored_segments = footer.segments().unwrap_or_default();
        if sums.as_ref().is_some_and(|sums| sums.segments.len() != stored_segments.len()) {
            bail!(InvalidData, "the file does not have one checksum for each segment");
        }
        let segments = stored_segments.iter().enumerate().map(|(index, stored)| {
            if stored.compression() != 0 || stored.encryption() != 0 {
                bail!(Unsupported, "compressed or encrypted segments are not supported");
            }
            let checksum = sums.as_ref().map(|sums| sums.segments[index]);
            let segment = Segment { offset: stored.offset(), len: stored.length(), checksum };
            source.check(segment).map(|()| segment)
        });
        let segments = segments.collect::<Result<Vec<_>>>()?;
        let layout = read_layout(verified::<wire::Layout<'_>>(&layout, "layout")?, &layout_ids)?;
        // Otherwise a few bytes of layout could have a large segment read again and again.
        let mut unclaimed = source.len();
        for &index in layout.walk().flat_map(|layout| &layout.segments) {
            let left = segments
                .get(index as usize)
                .and_then(|segment| unclaimed.checked_sub(segment.len.into()));
            unclaimed = left.ok_or_else(|| {
                error!(InvalidData, "the layout has a missing or repeated segment")
            })?;
        }
        let stored = WireType::from_bytes(&read(postscript.dtype(), "type", |sums| sums.dtype)?)?;
        Ok(Self { stored, layout, array_ids, segments })
    }

    /// The bytes that end a file of which `position` bytes are written.
    pub(crate) fn to_bytes(&self, totals: &[ColumnTotals], position: u64) -> Result<Vec<u8>> {
        let mut layout_ids = Vec::new();
        let layout = built(|to| write_layout(&self.layout, &mut layout_ids, to));
        let footer = built(|to| self.write_footer(&layout_ids, to));
        let parts =
            [self.stored.to_bytes()?, layout, built(|to| write_statistics(totals, to)), footer];
        if parts.iter().any(|part| part.len() > i32::MAX as usize) {
            bail!(InvalidArgument, "the table has too many columns and chunks for one file");
        }
        let [dtype, layout, statistics, footer] = parts.each_ref().map(|part| checksum(part));
        let segments = self.segments.iter().filter_map(|segment| segment.checksum).collect();
        let sums = Checksums { dtype, layout, statistics, footer, segments };

        let mut tail = Tail { start: position, bytes: Vec::new() };
        let postscript = built(|to| {
            let segment = Some(tail.append(&sums.to_bytes(tail.next_offset()), to));
            let key = Some(to.create_string(checksums::KEY));
            let entry = wire::Metadata::create(to, &wire::MetadataArgs { key, segment });
            let metadata = Some(to.create_vector(&[entry]));
            let [dtype, layout, statistics, footer] =
                parts.map(|part| Some(tail.append(&part, to)));
            let arguments = wire::PostscriptArgs { dtype, layout, statistics, footer, metadata };
            wire::Postscript::create(to, &arguments)
        });
        let postscript_len = (postscript.len() as u16).to_le_bytes();
        Ok([&tail.bytes[..], &postscript, &VERSION.to_le_bytes(), &postscript_len, &MAGIC].concat())
    }

    fn write_footer<'a>(
        &self,
        layout_ids: &[Arc<str>],
        to: &mut FlatBufferBuilder<'a>,
    ) -> WIPOffset<wire::Footer<'a>> {
        let [array_ids, layout_ids] = [&self.array_ids[..], layout_ids].map(|ids| {
            let ids = Vec::from_iter(ids.iter().map(|id| {
                let id = Some(to.create_string(id));
                wire::Id::create(to, &wire::IdArgs { id })
            }));
            Some(to.create_vector(&ids))
        });
        let exponent = ArrayNode::BLOB_ALIGNMENT.ilog2() as u8;
        let segments = self
            .segments
            .iter()
            .map(|segment| wire::Segment::new(segment.offset, segment.len, exponent, 0, 0));
        let segments = Some(to.create_vector_from_iter(segments));
        wire::Footer::create(to, &wire::FooterArgs { array_ids, layout_ids, segments })
    }
}

fn segment_of(locator: wire::Locator<'_>, checksum: Option<u32>) -> Result<Segment> {
    if locator.compression().is_some() || locator.encryption().is_some() {
        bail!(Unsupported, "compressed or encrypted segments are not supported");
    }
    Ok(Segment { offset: locator.offset(), len: locator.length(), checksum })
}

fn read_checksums(source: &Source, postscript: wire::Postscript<'_>) -> Result<Option<Checksums>> {
    let mut entries = postscript.metadata().unwrap_or_default().iter();
    let Some(entry) = entries.find(|entry| entry.key() == checksums::KEY) else {
        return Ok(None);
    };
    let segment = segment_of(entry.segment(), None)?;
    Checksums::from_bytes(&source.read(segment)?, segment.offset)
}

/// The parts that follow a file's segments.
struct Tail {
    /// Where the first of them starts.
    start: u64,
    bytes: Vec<u8>,
}

impl Tail {
    fn next_offset(&self) -> u64 {
        (self.start + self.bytes.len() as u64).next_multiple_of(8)
    }

    fn append<'a>(
        &mut self,
        part: &[u8],
        to: &mut FlatBufferBuilder<'a>,
    ) -> WIPOffset<wire::Locator<'a>> {
        let offset = self.next_offset();
        self.bytes.resize((offset - self.start) as usize, 0);
        self.bytes.extend_from_slice(part);
        let length = part.len() as u32;
        let arguments =
            wire::LocatorArgs { offset, length, alignment_exponent: 3, ..Default::default() };
        wire::Locator::create(to, &arguments)
    }
}

fn find_postscript(source: &Source) -> Result<Segment> {
    let not_vortex = || error!(InvalidData, "this is not a Vortex file");
    let end = source.len().checked_sub(END_LEN.into()).ok_or_else(not_vortex)?;
    let last = source.read(Segment::unchecked(end, END_LEN))?;
    match (source.read(Segment::unchecked(0, 4))? == MAGIC[..], last[4..] == MAGIC) {
        (false, _) => return Err(not_vortex()),
        (true, false) => bail!(InvalidData, "the Vortex file is cut short"),
        (true, true) => {}
    }
    let [version, len] = [0, 2].map(|at| u16::from_le_bytes([last[at], last[at + 1]]));
    if version != VERSION {
        bail!(Unsupported, "version {version} of the Vortex format is not supported");
    }
    Ok(Segment::unchecked(end.wrapping_sub(len.into()), len.into()))
}

fn read_layout(stored: wire::Layout<'_>, ids: &[Arc<str>]) -> Result<Layout> {
    let Some(id) = ids.get(usize::from(stored.encoding())) else {
        bail!(InvalidData, "a layout has encoding {} of {}", stored.encoding(), ids.len());
    };
    let children =
        stored.children().unwrap_or_default().iter().map(|child| read_layout(child, ids));
    Ok(Layout {
        id: id.clone(),
        row_count: stored.row_count(),
        metadata: stored.metadata().unwrap_or_default().bytes().to_vec(),
        children: children.collect::<Result<_>>()?,
        segments: stored.segments().unwrap_or_default().iter().collect(),
    })
}

fn built<T>(root: impl FnOnce(&mut FlatBufferBuilder<'static>) -> WIPOffset<T>) -> Vec<u8> {
    let mut builder = FlatBufferBuilder::new();
    let root = root(&mut builder);
    builder.finish_minimal(root);
    builder.finished_data().to_vec()
}

fn write_layout<'a>(
    layout: &Layout,
    ids: &mut Vec<Arc<str>>,
    to: &mut FlatBufferBuilder<'a>,
) -> WIPOffset<wire::Layout<'a>> {
    let children = Vec::from_iter(layout.children.iter().map(|child| write_layout(child, ids, to)));
    if !ids.contains(&layout.id) {
        ids.push(layout.id.clone());
    }
    let arguments = wire::LayoutArgs {
        encoding: ids.iter().take_while(|id| **id != layout.id).count() as u16,
        row_count: layout.row_count,
        metadata: (!layout.metadata.is_empty()).then(|| to.create_vector(&layout.metadata)),
        children: (!children.is_empty()).then(|| to.create_vector(&children)),
        segments: (!layout.segments.is_empty()).then(|| to.create_vector(&layout.segments)),
    };
    wire::Layout::create(to, &arguments)
}

fn write_statistics<'a>(
    totals: &[ColumnTotals],
    to: &mut FlatBufferBuilder<'a>,
) -> WIPOffset<wire::Statistics<'a>> {
    let columns = Vec::from_iter(totals.iter().map(|totals| {
        let [min, max] = [&totals.min, &totals.max]
            .map(|bytes| bytes.as_ref().map(|bytes| to.create_vector(bytes)));
        let arguments = wire::ColumnStatisticsArgs {
            min,
            min_is_exact: min.is_some(),
            max,
            max_is_exact: max.is_some(),
            null_count: Some(totals.null_count),
        };
        wire::ColumnStatistics::create(to, &arguments)
    }));
    let columns = Some(to.create_vector(&columns));
    wire::Statistics::create(to, &wire::StatisticsArgs { columns })
}
