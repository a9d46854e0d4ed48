//! A FEN as tokens.

use arbiter_stage::StageError;
use arbiter_tables::quoted;
use shakmaty::fen::Fen;
use shakmaty::{Rank, Square};

use crate::Tokens;

/// Encodes a FEN as it stands, valid or not, with its counters capped. What tokens cannot
/// express is left out: an en passant square on the wrong rank for the side to move, and a
/// castling right that names a file other than a or h.
pub fn tokenize(fen: &str) -> Result<Tokens, StageError> {
    let fen = fen.trim();
    let parsed = Fen::from_ascii(fen.as_bytes())
        .map_err(|cause| StageError::new(format!("{} is not a FEN: {cause}", quoted(fen))))?;
    let setup = parsed.as_setup();
    let mut tokens = [0; Tokens::LENGTH];
    for (square, piece) in &setup.board {
        let index = Tokens::PIECES.iter().position(|letter| char::from(*letter) == piece.char());
        tokens[square.to_usize()] = index.map_or(0, |index| index as u8 + 1);
    }
    tokens[Tokens::SIDE] = setup.turn.is_black().into();
    // The letters are read as written, since the parser has moved each right to a rook.
    let rights = fen.split([' ', '_']).filter(|field| !field.is_empty()).nth(2).unwrap_or("-");
    for (place, letters) in (Tokens::CASTLING..).zip(Tokens::RIGHTS) {
        tokens[place] = rights.contains(letters).into();
    }
    let on_its_rank = |square: &Square| square.rank() == setup.turn.relative_rank(Rank::Sixth);
    let file = setup.ep_square.filter(on_its_rank).map(|square| u8::from(square.file()));
    tokens[Tokens::EN_PASSANT] = file.map_or(0, |file| file + 1);
    let capped = |place, count: u32| count.min(Tokens::values_at(place) as u32 - 1) as u8;
    tokens[Tokens::HALFMOVES] = capped(Tokens::HALFMOVES, setup.halfmoves);
    tokens[Tokens::MOVE_NUMBER] = capped(Tokens::MOVE_NUMBER, setup.fullmoves.get());
    Ok(Tokens(tokens))
}
